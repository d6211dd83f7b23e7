// Places the boxes of a group with dagre. An open group is laid out by itself and is one large box to its parent, so
// the work of a click does not grow with the model.
const BOX_HEIGHT = 42;
const LONGEST_CAPTION = 38;
const FRAME = { side: 14, top: 36, bottom: 16 };
const FONTS = { title: "600 13px system-ui, sans-serif", subtitle: "11px system-ui, sans-serif" };
const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, font) {
  ruler.font = font;
  return ruler.measureText(text).width;
}

function totalsOf(box) {
  if (box.totals) return box.totals;
  const totals = (box.totals = { macs: 0, formulas: 0, gone: 0, changed: 0, new: 0, refused: 0 });
  for (const child of box.children ?? []) for (const key in totals) totals[key] += totalsOf(child)[key];
  if (box.node?.mark) ++totals[box.node.mark];
  if (box.node?.refusal) ++totals.refused;
  // The cost of an If or Loop holds that of its bodies.
  const { macs } = box.node ?? box.owner ?? {};
  if (macs) Object.assign(totals, { macs: macs[0], formulas: macs[1] ? 1 : 0 });
  return totals;
}

// A box has no room for long formulas.
function withoutFormulas(text) {
  const flat = text.replace(/\([^()]*\)/g, "…");
  return flat === text ? text : withoutFormulas(flat).replace(/(?<=\[|, )[^,[\]]*…[^,[\]]*/g, "…");
}

function captionOf(box) {
  if (box.kind === "node") return [box.node.op, box.node.outputs.length ? typeWithElements(box.node.outputs[0]) : ""];
  if (box.values) return [box.title, box.values.length > 1 ? counted(box.values.length, box.kind) : box.values[0].type];
  const { macs, formulas } = totalsOf(box);
  const cost = macs ? ` · ${formulas ? "~" : ""}${formatCount(macs)} MACs` : "";
  return [box.title, counted(box.nodeCount, "node") + cost];
}

function measure(box, isOpen) {
  const [title, subtitle] = captionOf(box).map((text, line) => {
    return shortened(line && text.length > LONGEST_CAPTION ? withoutFormulas(text) : text, LONGEST_CAPTION);
  });
  const [titleWidth, subtitleWidth] = [widthOf(title, FONTS.title), widthOf(subtitle, FONTS.subtitle)];
  const size = { box, title, subtitle, height: BOX_HEIGHT };
  size.width = Math.max(titleWidth + (box.children ? 16 : 0), subtitleWidth, 48) + 28;
  if (!box.children || !isOpen(box)) return size;
  size.inner = layOut(box, isOpen);
  size.width = Math.max(size.inner.width + 2 * FRAME.side, titleWidth + 48);
  size.height = size.inner.height + FRAME.top + FRAME.bottom;
  return size;
}

function runDagre(group, isOpen) {
  const graph = new dagre.graphlib.Graph({ multigraph: true }).setGraph({ nodesep: 18, edgesep: 12, ranksep: 28 });
  const ids = new Map();
  const idOf = (end) => {
    if (!ids.has(end)) {
      ids.set(end, `n${ids.size}`);
      graph.setNode(ids.get(end), end.leaves ? measure(end, isOpen) : { width: 1, height: 1 });
    }
    return ids.get(end);
  };
  const connect = (from, to, weight) => {
    const label = { weight };
    graph.setEdge(idOf(from), idOf(to), label, `e${graph.edgeCount()}`);
    return label;
  };
  group.children.forEach(idOf);
  const routes = group.links.map((link) => connect(link.from, link.to, 1));
  // Heavy links to two unseen ends keep the ports at the top and at the bottom.
  const [top, bottom] = [{}, {}];
  for (const port of group.entries) connect(top, port, 100);
  for (const port of group.exits) connect(port, bottom, 100);
  const inOrder = (ports) => ports.slice(1).map((port, index) => ({ left: idOf(ports[index]), right: idOf(port) }));
  dagre.layout(graph, { useDynamic: false, constraints: [group.entries, group.exits].flatMap(inOrder) });
  return { placeOf: (end) => graph.node(ids.get(end)), routes };
}

// Sorts the ports of the children as their links arrive, so that these need not cross at a frame. The order of links
// does not depend on the sizes of boxes.
function sortPorts(group) {
  const { routes } = runDagre(group, () => false);
  group.links.forEach(({ entry, exit }, index) => {
    if (entry) entry.x = routes[index].points.at(-2).x;
    if (exit) exit.x = routes[index].points[1].x;
  });
  for (const child of group.children) for (const ports of [child.entries, child.exits]) ports.sort((a, b) => a.x - b.x);
  group.hasSortedPorts = true;
}

// Where a link meets a box: at the port of an open group, and else on the side that it comes from.
function contactX(place, port, toward) {
  if (place.inner) return place.x - place.inner.width / 2 + place.inner.portX.get(port);
  const reach = Math.max(place.width / 2 - 16, 0);
  return place.x + clamp((toward - place.x) / 4, -reach, reach);
}

// A wire runs straight through each row of boxes, and bends only between rows, where nothing is in its way.
function pointsOf(link, route, placeOf, rowHeights) {
  const [from, to] = [placeOf(link.from), placeOf(link.to)];
  if (to.y <= from.y) return route.points.map(({ x, y }) => [x, y]);
  const passes = route.points.slice(1, -1).filter(({ y }) => rowHeights.has(y));
  const startX = contactX(from, link.exit, (passes[0] ?? to).x);
  const endX = contactX(to, link.entry, passes.at(-1)?.x ?? startX);
  const edge = (y, sign) => y + (sign * (rowHeights.get(y) ?? 0)) / 2;
  return [
    [startX, from.y + (from.box ? from.height / 2 : 0)],
    [startX, edge(from.y, 1)],
    ...passes.flatMap(({ x, y }) => [-1, 1].map((sign) => [x, edge(y, sign)])),
    [endX, edge(to.y, -1)],
    [endX, to.y - (to.box ? to.height / 2 : 0)],
  ];
}

// Positions start at 0. The result is kept until `forgetLayout`.
function layOut(group, isOpen) {
  if (group.layout) return group.layout;
  group.links ??= wire(group);
  if (!group.children.length) return { width: 0, height: 0, places: [], wires: [], portX: new Map() };
  if (!group.hasSortedPorts && group.children.some((child) => child.children && isOpen(child))) sortPorts(group);
  const { placeOf, routes } = runDagre(group, isOpen);
  const places = group.children.map(placeOf);
  const rowHeights = new Map();
  for (const { y, height } of places) rowHeights.set(y, Math.max(height, rowHeights.get(y) ?? 0));
  const wires = group.links.map((link, index) => ({
    link,
    points: pointsOf(link, routes[index], placeOf, rowHeights),
  }));

  const corners = places.flatMap(({ x, y, width, height }) => [-0.5, 0.5].map((k) => [x + k * width, y + k * height]));
  const xs = [...corners, ...wires.flatMap(({ points }) => points)].map(([x]) => x);
  const ports = [...group.entries, ...group.exits];
  const bends = wires.filter(({ points }) => Math.abs(points[0][0] - points.at(-1)[0]) > 1);
  // A port's row needs room only if a wire bends on its way there.
  const ys = [...corners, ...bends.flatMap(({ points }) => points)].map(([, y]) => y);
  const [left, top] = [xs, ys].map((list) => list.reduce((a, b) => Math.min(a, b)));
  const [right, bottom] = [xs, ys].map((list) => list.reduce((a, b) => Math.max(a, b)));
  for (const { link, points } of wires) {
    if (group.entries.includes(link.from)) points.unshift([points.shift()[0], top - FRAME.top]);
    if (group.exits.includes(link.to)) points.push([points.pop()[0], bottom + FRAME.bottom]);
    for (const point of points) {
      point[0] -= left;
      point[1] = clamp(point[1], top - FRAME.top, bottom + FRAME.bottom) - top;
    }
  }
  const portX = new Map(ports.map((port) => [port, placeOf(port).x - left]));
  for (const place of places) Object.assign(place, { x: place.x - left, y: place.y - top });
  return (group.layout = { width: right - left, height: bottom - top, places, wires, portX });
}

function forgetLayout(group) {
  for (let box = group; box; box = box.parent) box.layout = null;
}
