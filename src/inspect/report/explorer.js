// Joins the panes, the search and the details. What is opened or selected in one model is followed in the other.
const BOXES_AT_FIRST = 22;
const LEAST_FIRST_SCALE = 0.7;
const NODES_SHOWN_WHOLE = 30;

const groupsWithin = (box) => (box.children ? [box, ...box.children.flatMap(groupsWithin)] : []);

class Explorer {
  #open = new Set(); // The keys of groups.

  constructor(models, { titles, files, examples }) {
    const select = (thing, how) => this.select(thing, how);
    const actions = { isOpen: (group) => this.#open.has(group.key), toggle: (group) => this.#toggle(group), select };
    const fold = (group, side) => {
      if (actions.isOpen(group)) this.#toggle(group);
      this.select(group, { side });
    };
    unhide("graph").classList.toggle("single", models.length === 1);
    this.panes = models.map((model) => new Pane(byId("panes"), model, titles[model.side], actions));
    this.groups = groupedBy(
      this.panes.flatMap((pane) => groupsWithin(pane.root)),
      (group) => group.key,
    );
    this.details = new Details(byId("details"), { select, fold, files, titles, examples });
    this.tabs = titles.map((title, side) => addButton(byId("tabs"), "", () => this.#showSide(side), title));
    setUpFinder(models, titles, select);
    this.#showLegend(models.flatMap((model) => model.nodes));
    for (const pane of this.panes) this.#openAtFirst(pane.root);
    for (const pane of this.panes) pane.draw();
    this.#showSide(0);
    const { clientWidth, clientHeight } = this.panes[0].viewport;
    const across = clientWidth / Math.max(...this.panes.map((pane) => pane.width));
    const down = clientHeight / Math.max(...this.panes.map((pane) => pane.height));
    // A graph that is far too tall has to scroll anyway.
    const scale = clamp(Math.min(across, down > 0.85 ? down : 1), LEAST_FIRST_SCALE, 1);
    for (const pane of this.panes) pane.setScale(scale);
    for (const pane of this.panes) pane.scrollTo(pane.root.children[0]);
  }

  // Without `clicked`, the thing may be anywhere, so it is brought into sight.
  select(thing, { side = thing.side, clicked } = {}) {
    const node = thing.kind === "node" ? thing : thing.producer;
    const own = clicked !== undefined ? [clicked] : [boxOf(thing)];
    const twins = thing.kind === "group" ? this.groups.get(thing.key).filter((group) => group !== thing) : [];
    const others = [...twins, ...(node?.partners ?? []).map(boxOf)].filter(Boolean);
    this.#reveal([own[0], others[0]]);
    this.#showSide(side);
    const values = thing.kind === "tensor" ? [thing] : (thing.values ?? []);
    this.panes[side].highlight(own, thing.kind === "node" ? thing.outputs : values);
    if (clicked === undefined) this.panes[side].scrollTo(own[0] ?? null);
    this.panes[1 - side]?.highlight(others, []);
    this.panes[1 - side]?.scrollTo(others[0] ?? null);
    this.details.show(thing, side);
  }

  // Small models are shown whole. Otherwise the largest groups open for as long as the overview stays short.
  #openAtFirst(root) {
    if (root.nodeCount <= NODES_SHOWN_WHOLE) return groupsWithin(root).forEach((group) => this.#open.add(group.key));
    const inSight = (box) => (box === root || this.#open.has(box.key) ? box.children.flatMap(inSight) : [box]);
    for (;;) {
      const boxes = inSight(root);
      const [largest, second] = boxes.filter((box) => box.children).sort((a, b) => b.nodeCount - a.nodeCount);
      // One of several like groups would look odd if it alone were open.
      if (!largest || largest.nodeCount < 2 * (second?.nodeCount ?? 0)) return;
      if (boxes.length + largest.children.length > BOXES_AT_FIRST) return;
      this.#open.add(largest.key);
    }
  }

  #redraw(keys) {
    for (const key of keys) this.groups.get(key).forEach(forgetLayout);
    for (const pane of this.panes) if (!pane.root.layout) pane.draw();
  }

  #toggle({ key }) {
    if (!this.#open.delete(key)) this.#open.add(key);
    this.#redraw([key]);
  }

  #reveal(boxes) {
    const keys = boxes.flatMap(ancestorsOf).flatMap(({ key }) => (this.#open.has(key) ? [] : key));
    for (const key of keys) this.#open.add(key);
    this.#redraw(keys);
  }

  // A narrow window has room for one pane.
  #showSide(shown) {
    this.panes.forEach((pane, side) => {
      const wasAway = !pane.element.offsetWidth;
      pane.element.classList.toggle("away", side !== shown);
      this.tabs[side].ariaPressed = side === shown;
      if (wasAway) pane.scrollTo();
    });
  }

  #showLegend(nodes) {
    const signs = { ...MARK_SIGNS, refused: "!" };
    for (const [mark, sign] of Object.entries(signs)) {
      const marked = nodes.filter((node) => node.box && (mark === "refused" ? node.refusal : node.mark === mark));
      // Both models have each changed node, and what matters of refusals is what remains.
      const last = marked.filter((node) => node.side === marked.at(-1).side);
      if (!last.length) continue;
      let next = 0;
      const button = addButton(add(byId("legend"), "li"), "", () => this.select(last[next++ % last.length]));
      add(button, "span", `sign ${mark}`, sign);
      const isPast = mark === "refused" && last[0].side < this.panes.length - 1;
      button.append(`${last.length.toLocaleString("en")} ${mark}${isPast ? " before" : ""}`);
      button.title = "Go to the next one";
    }
  }
}
