// One model's picture, which scrolls and zooms.
const MARGIN = 20;
const [LEAST_SCALE, LARGEST_SCALE] = [0.05, 2.5];
const MARK_SIGNS = { gone: "−", changed: "~", new: "+" };

function curveThrough(points) {
  const pieces = points.slice(1).map(([x, y], index) => {
    const [fromX, fromY] = points[index];
    return `C${fromX} ${(fromY + y) / 2} ${x} ${(fromY + y) / 2} ${x} ${y}`;
  });
  return `M${points[0].join(" ")}${pieces.join("")}`;
}

function drawBadge(parent, x, className, sign) {
  const badge = addShape(parent, "g", { class: `badge ${className}`, transform: `translate(${x} 1)` });
  addShape(badge, "circle", { r: 7 });
  addShape(badge, "text", { y: 4 }, sign);
}

// A folded group shows the share of its nodes that has each mark.
function drawShares(parent, group, width) {
  const totals = totalsOf(group);
  if (!totals.gone && !totals.changed && !totals.new) return;
  const bar = { y: BOX_HEIGHT - 5.5, height: 3, rx: 1.5 };
  addShape(parent, "rect", { ...bar, class: "share", x: 10, width: width - 20 });
  let x = 10;
  for (const mark of Object.keys(MARK_SIGNS).filter((one) => totals[one])) {
    const length = ((width - 20) * totals[mark]) / group.nodeCount;
    addShape(parent, "rect", { ...bar, class: `share ${mark}`, x, width: Math.max(length, 3) });
    x += length;
  }
}

class Pane {
  scale = 1;
  #shapes = new Map(); // By box.
  #wires = [];
  #focus = null;

  // `actions` has isOpen(group), toggle(group) and select(thing, how).
  constructor(parent, model, title, actions) {
    Object.assign(this, { model, actions, root: foldModel(model) });
    this.element = add(parent, "div", "pane");
    const bar = add(this.element, "div", "bar");
    const hidden = model.nodes.length - this.root.nodeCount;
    add(bar, "strong", "", title);
    add(
      bar,
      "span",
      "faint",
      counted(this.root.nodeCount, "node") + (hidden ? ` + ${counted(hidden, "Constant")}` : ""),
    );
    addButton(bar, "", () => this.#zoomBy(0.8), "−").ariaLabel = "Zoom out";
    addButton(bar, "", () => this.#zoomBy(1.25), "+").ariaLabel = "Zoom in";
    addButton(bar, "", () => this.#fit(), "Fit").ariaLabel = "Show the whole graph";
    this.viewport = add(this.element, "div", "viewport");
    this.svg = addShape(this.viewport, "svg", { role: "group", "aria-label": title });
    this.#followPointer();
  }

  draw() {
    const layout = layOut(this.root, this.actions.isOpen);
    this.width = layout.width + 2 * MARGIN;
    this.height = layout.height + 2 * MARGIN;
    this.#shapes.clear();
    this.#wires = [];
    this.svg.replaceChildren();
    this.#drawInside(addShape(this.svg, "g", { transform: `translate(${MARGIN} ${MARGIN})` }), layout);
    this.svg.setAttribute("viewBox", `0 0 ${this.width} ${this.height}`);
    this.setScale(this.scale);
  }

  setScale(scale) {
    this.scale = clamp(scale, LEAST_SCALE, LARGEST_SCALE);
    this.svg.setAttribute("width", Math.floor(this.width * this.scale));
    this.svg.setAttribute("height", Math.floor(this.height * this.scale));
  }

  // The box itself, or the folded group that hides it.
  shapeOf(box) {
    while (box && !this.#shapes.has(box)) box = box.parent;
    return this.#shapes.get(box);
  }

  // Scrolls the pane, and never the page. Without a `spot` in the window, a box that is in sight stays where it is.
  scrollTo(box = this.#focus, spot) {
    this.#focus = box;
    const at = this.shapeOf(box)?.getBoundingClientRect();
    if (!at) return;
    const view = this.viewport.getBoundingClientRect();
    const isInSight = at.top >= view.top && at.bottom <= view.bottom && at.left >= view.left && at.right <= view.right;
    if (!spot && isInSight) return;
    const x = spot?.x ?? view.left + view.width / 2;
    const y = spot?.y ?? view.top + Math.max((view.height - at.height) / 2, MARGIN);
    this.viewport.scrollBy(at.left + at.width / 2 - x, at.top - y);
  }

  highlight(boxes, values) {
    for (const shape of this.svg.querySelectorAll(".selected")) shape.classList.remove("selected");
    for (const box of boxes) this.shapeOf(box)?.classList.add("selected");
    for (const [shape, link] of this.#wires) {
      if (values.some((value) => link.values.has(value))) shape.classList.add("selected");
    }
  }

  #fit() {
    this.setScale(Math.min(this.viewport.clientWidth / this.width, this.viewport.clientHeight / this.height, 1));
  }

  #zoomBy(factor, pointer) {
    const view = this.viewport.getBoundingClientRect();
    const [x, y] = pointer ?? [view.left + view.width / 2, view.top + view.height / 2];
    const before = this.svg.getBoundingClientRect();
    this.setScale(this.scale * factor);
    const after = this.svg.getBoundingClientRect();
    const growth = after.width / before.width;
    this.viewport.scrollBy(after.left + (x - before.left) * growth - x, after.top + (y - before.top) * growth - y);
  }

  #followPointer() {
    const zoom = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.#zoomBy(Math.exp(-clamp(event.deltaY, -20, 20) / 100), [event.clientX, event.clientY]);
    };
    this.viewport.addEventListener("wheel", zoom, { passive: false });
    let dragged = 0;
    this.viewport.addEventListener("pointerdown", () => (dragged = 0));
    this.viewport.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "mouse" || event.buttons !== 1) return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.viewport.scrollBy(-event.movementX, -event.movementY);
    });
    this.viewport.addEventListener("click", (event) => dragged > 5 && event.stopPropagation(), { capture: true });
  }

  #drawInside(parent, { places, wires }) {
    for (const wire of wires) this.#drawWire(parent, wire);
    for (const place of places) this.#drawBox(parent, place);
  }

  #drawWire(parent, { link, points }) {
    const shape = addShape(parent, "g", { class: "wire" });
    const values = [...link.values];
    addShape(
      shape,
      "title",
      {},
      values
        .slice(0, 8)
        .map((value) => `${value.name}: ${value.type}`)
        .join("\n"),
    );
    for (const className of ["reach", "line"]) addShape(shape, "path", { class: className, d: curveThrough(points) });
    const [[x, y], [, previousY]] = [
      points.at(-1),
      points.findLast(([, one]) => one !== points.at(-1)[1]) ?? points[0],
    ];
    const endsAtBox = link.to.leaves && !(link.to.children && this.actions.isOpen(link.to));
    if (endsAtBox) addShape(shape, "path", { class: "tip", d: `M${x} ${y}l-3.5 ${y > previousY ? -6 : 6}h7z` });
    shape.addEventListener("click", () => this.#select(values.length > 1 ? { kind: "tensors", values } : values[0]));
    this.#wires.push([shape, link]);
  }

  #drawBox(parent, { box, x, y, width, height, title, subtitle, inner }) {
    const { refused } = totalsOf(box);
    const frame = ancestorsOf(box).length % 2 ? "open even" : "open";
    const classes = ["box", box.kind, inner ? frame : refused && "refused", box.node?.mark];
    const transform = `translate(${x - width / 2} ${y - height / 2})`;
    const shape = addShape(parent, "g", { class: classes.filter(Boolean).join(" "), transform });
    const rx = box.values ? height / 2 : 7;
    if (box.children && !inner) addShape(shape, "rect", { class: "outline", x: 4, y: 4, width, height, rx });
    addShape(shape, "rect", { class: "outline", width, height, rx });
    if (inner) {
      const offset = `translate(${(width - inner.width) / 2} ${FRAME.top})`;
      this.#drawInside(addShape(shape, "g", { transform: offset }), inner);
    }

    const handle = addShape(shape, "g", { class: "handle", role: "button", tabindex: 0 });
    if (box.children) handle.setAttribute("aria-expanded", Boolean(inner));
    addShape(handle, "title", {}, box.node ? `${box.node.op} ${nameOf(box.node)}` : box.title);
    addShape(handle, "rect", { class: "reach", width, height: inner ? 28 : height, rx });
    const label = box.children ? `${inner ? "▾" : "▸"} ${title}` : title;
    addShape(handle, "text", { class: "title", x: inner ? 10 : width / 2, y: inner ? 19 : 17.5 }, label);
    if (!inner) addShape(handle, "text", { class: "subtitle", x: width / 2, y: 32 }, subtitle);
    if (box.children && !inner) drawShares(handle, box, width);
    if (box.node?.mark) drawBadge(handle, 1, box.node.mark, MARK_SIGNS[box.node.mark]);
    if (refused && !inner) drawBadge(handle, width - 1, "refused", "!");
    handle.addEventListener("click", () => this.#activate(box));
    handle.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      this.#activate(box);
      this.shapeOf(box).lastChild.focus({ preventScroll: true });
    });
    this.#shapes.set(box, shape);
  }

  #activate(box) {
    if (box.children) {
      const { left, width, top } = this.shapeOf(box).getBoundingClientRect();
      this.actions.toggle(box);
      this.scrollTo(box, { x: left + width / 2, y: top });
    }
    const ends = box.values?.length > 1 ? { kind: "tensors", values: box.values } : box.values?.[0];
    this.#select(ends ?? box.node ?? box, box);
  }

  #select(thing, box) {
    this.actions.select(thing, { side: this.model.side, clicked: box ?? null });
  }
}
