// Arranges a model as a tree of boxes. A leaf is a node, or inputs or outputs of a graph; it `reads` and `makes`
// values. A group is a name scope, a subgraph, a run of repeated blocks, such a block, or a part of a long list.
// Groups of the two models that have one `key` open together. Boxes with one `signature` count as repeats, and a
// scope or block has an `ordinal` by which a range of them is named.
const MOST_BOXES = 64;
const MOST_PARTS = 12;
const MOST_ENDS = 10;
const SMALLEST_SCOPE = 3;
const SHORTEST_FOLDED_LIST = 13;
const SMALLEST_RUN = 14;
const MOST_LOOSE_NODES = 6;
const LONGEST_SEARCH = 300;
const NEARLY_ALL = 0.85;

const stemOf = (name) => name.replace(/\d+/g, "#");
const nodeCountOf = (boxes) => boxes.reduce((sum, box) => sum + box.nodeCount, 0);

// The groups around a box, from the outside in. The root is none of them.
const ancestorsOf = (box) => (box?.parent?.parent ? [...ancestorsOf(box.parent), box.parent] : []);

// The box that stands for a node or a tensor. A weight has that of its first reader.
function boxOf(thing) {
  if (thing.kind === "group") return thing;
  if (thing.kind === "node") return thing.box ?? boxOf(thing.outputs[0]);
  return thing.box ?? thing.readers?.[0]?.box;
}

function makeLeaf(fields) {
  const leaf = { reads: [], makes: [], nodeCount: 0, ...fields };
  leaf.leaves = [leaf];
  for (const value of leaf.makes) value.box = leaf;
  return leaf;
}

function makeGroup(key, title, children, signature = key) {
  const leaves = children.flatMap((child) => child.leaves);
  const group = { kind: "group", key, title, children, signature, leaves, nodeCount: nodeCountOf(children) };
  for (const child of children) child.parent = group;
  return group;
}

// Pairs of an operator and its count, the most frequent first.
function operatorsIn(boxes) {
  const nodes = boxes.flatMap((box) => box.leaves).filter((leaf) => leaf.node);
  const counts = [...groupedBy(nodes, (leaf) => leaf.node.op)].map(([op, list]) => [op, list.length]);
  return counts.sort((a, b) => b[1] - a[1]);
}

// The costliest operator tells more of a block than the most frequent ones.
function mainOperatorsOf(boxes) {
  const nodes = boxes.flatMap((box) => box.leaves).flatMap((leaf) => leaf.node ?? []);
  const costliest = nodes.reduce((a, b) => (b.macs[0] > a.macs[0] ? b : a), nodes[0]);
  const names = new Set([...(costliest?.macs[0] ? [costliest.op] : []), ...operatorsIn(boxes).map(([op]) => op)]);
  return [...names].slice(0, 2).join(", ") + (names.size > 2 ? ", …" : "");
}

// Inputs or outputs that differ only in their numbers, such as a decoder's caches, share a box.
function endBoxes(kind, values) {
  const lists = [...groupedBy(new Set(values), (value) => value.name.replace(/[._]?\d+/g, ""))].flatMap(([, list]) => {
    return list.length > 3 ? [[stemOf(list[1].name), list]] : list.map((value) => [value.name, [value]]);
  });
  if (lists.length > MOST_ENDS) lists.push(["others", lists.splice(MOST_ENDS - 1).flatMap(([, list]) => list)]);
  return lists.map(([title, list]) =>
    makeLeaf({ kind, title, values: list, [kind === "input" ? "makes" : "reads"]: list }),
  );
}

// What is computed from weights alone moves to just before its first reader, since files often list it all at the top.
function inReadingOrder(nodes) {
  nodes.forEach((node, place) => {
    node.isFixed = !node.bodies.length && node.inputs.every((value) => isWeight(value) || value.producer?.isFixed);
    node.anchor = place;
  });
  for (const node of nodes.toReversed()) {
    const readers = node.outputs.flatMap((value) => value.readers).filter((reader) => reader.graph === node.graph);
    node.firstReader = readers.reduce((first, reader) => (reader.anchor < first.anchor ? reader : first), readers[0]);
    if (node.isFixed && node.firstReader) node.anchor = node.firstReader.anchor;
  }
  return nodes.toSorted((a, b) => a.anchor - b.anchor);
}

// A node without a scope gets that of the node it replaces, or else the one that its neighbours share.
function adoptScopes(nodes) {
  const forerunner = (node) => node.partners.find((one) => one.box && !one.isFixed);
  const own = (node) => [node, node.side ? forerunner(node) : null].find((one) => one?.scope.length)?.scope;
  const ahead = new Map();
  const behind = new Map();
  for (const node of nodes.toReversed()) ahead.set(node, own(node) ?? ahead.get(node.firstReader));
  for (const node of nodes) {
    const next = ahead.get(node) ?? [];
    const previous = own(node) ?? node.inputs.map((value) => behind.get(value.producer)).find(Boolean);
    behind.set(node, previous);
    const parting = node.isFixed ? -1 : next.findIndex((step, depth) => step !== previous?.[depth]);
    node.scope = parting < 0 ? next : next.slice(0, parting);
  }
}

function splitIntoParts(boxes, key, side) {
  if (boxes.length <= MOST_BOXES) return boxes;
  const crossings = crossingsOf(boxes);
  const count = Math.min(MOST_PARTS, Math.ceil((2 * boxes.length) / MOST_BOXES));
  const leeway = Math.floor(boxes.length / count / 4);
  let start = 0;
  return Array.from({ length: count }, (_, index) => {
    const even = Math.round(((index + 1) * boxes.length) / count);
    const end = index + 1 < count ? narrowestPlace(crossings, even - leeway, even + leeway) : even;
    const members = boxes.slice(start, end);
    const partKey = `${key}/${side} part ${index}`;
    start = end;
    const title = members.every((box) => box.ordinal)
      ? `${members[0].ordinal} … ${members.at(-1).ordinal}`
      : `Part ${index + 1}: ${mainOperatorsOf(members)}`;
    return makeGroup(partKey, title, splitIntoParts(members, partKey, side));
  });
}

function blocksOf(members, period, key, side) {
  if (period < SMALLEST_SCOPE) return members;
  const operators = mainOperatorsOf(members.slice(0, period));
  return Array.from({ length: members.length / period }, (_, index) => {
    const blockKey = `${key}/${side} block ${index}`;
    const children = foldList(members.slice(index * period, (index + 1) * period), blockKey, side);
    const block = makeGroup(blockKey, `Block ${index + 1}: ${operators}`, children);
    return Object.assign(block, { ordinal: `Block ${index + 1}` });
  });
}

// Where groups hold most of the nodes, the others, such as those that make a mask, would crowd them out.
function foldLooseNodes(boxes, key, side) {
  const groups = boxes.filter((box) => box.children);
  if (boxes.length <= 2 * SHORTEST_FOLDED_LIST || nodeCountOf(groups) < NEARLY_ALL * nodeCountOf(boxes)) return boxes;
  let stretch = 0;
  const isLoose = (box) => box.nodeCount < SMALLEST_RUN;
  return [...groupedBy(boxes, (box) => (isLoose(box) ? stretch : (stretch += 2) - 1))].flatMap(([index, members]) => {
    if (members.length <= MOST_LOOSE_NODES || members.length === boxes.length) return members;
    const looseKey = `${key}/${side} loose ${index}`;
    return makeGroup(looseKey, mainOperatorsOf(members), splitIntoParts(members, looseKey, side));
  });
}

function foldList(boxes, key, side) {
  if (boxes.length < SHORTEST_FOLDED_LIST) return boxes;
  const isWorthFolding = ({ start, end }) => end - start > 3 && nodeCountOf(boxes.slice(start, end)) >= SMALLEST_RUN;
  const pieces = [];
  let done = 0;
  for (const { start, end, period, count } of findRepeats(boxes, crossingsOf(boxes), isWorthFolding)) {
    const members = boxes.slice(start, end);
    const areScopes = period === 1 && members[0].ordinal;
    const runKey = areScopes ? `${members[0].key} and on` : `${key}/${side} run ${start}`;
    const children = splitIntoParts(blocksOf(members, period, runKey, side), runKey, side);
    if (members.length === boxes.length) return children;
    const title = areScopes
      ? `${members[0].title} … ${members.at(-1).title}`
      : `${count} × (${mainOperatorsOf(members.slice(0, period))})`;
    pieces.push(boxes.slice(done, start), makeGroup(runKey, title, children));
    done = end;
  }
  return splitIntoParts(foldLooseNodes([...pieces, boxes.slice(done)].flat(), key, side), key, side);
}

// The bodies of an If or Loop are drawn above the node, and lead to it.
function boxOfNode(node) {
  const reads = [...node.inputs, ...node.bodies.flatMap((body) => body.outputs)];
  node.box = makeLeaf({ kind: "node", node, signature: node.op, nodeCount: 1, reads, makes: node.outputs });
  if (!node.bodies.length) return node.box;
  const key = `${node.op} ${nameOf(node)}`;
  const bodies = node.bodies.map((body, index) => groupOfGraph(body, `${key}/${index}`, body.name, node.side));
  return Object.assign(makeGroup(key, node.op, [...bodies, node.box], node.op), { owner: node });
}

// Whether a piece computes from `source`, as far as a short search can tell. It errs towards yes.
function dependsOn(piece, source) {
  const seen = new Set([piece]);
  for (const next of seen) {
    if (next === source || seen.size > LONGEST_SEARCH) return true;
    if (next.last >= source.first) for (const earlier of next.sources) seen.add(earlier);
  }
  return false;
}

// The entries of each scope at this depth form one piece, and every other entry its own. A scope that the flow leaves
// and enters again gets a second piece, since as one box it would be part of a cycle.
function piecesOf(entries, depth) {
  const [pieces, current, pieceOf] = [[], new Map(), new Map()];
  entries.forEach((entry, place) => {
    const step = entry.scope[depth];
    const sources = entry.box.leaves.flatMap((leaf) => leaf.reads).flatMap((value) => pieceOf.get(value) ?? []);
    const earlier = current.get(step);
    let piece = earlier;
    if (!earlier || sources.some((source) => source !== earlier && dependsOn(source, earlier))) {
      piece = { step, number: (earlier?.number ?? 0) + 1, members: [], sources: new Set(), first: place };
      pieces.push(piece);
      if (step !== undefined) current.set(step, piece);
    }
    piece.members.push(entry);
    piece.last = place;
    for (const source of sources) piece.sources.add(source);
    for (const value of entry.outputs) pieceOf.set(value, piece);
  });
  return sourcesFirst(pieces);
}

// A node that a file lists in the midst of the scope that reads it would stand between that scope and the next.
function sourcesFirst(pieces) {
  const hoist = (piece, lead) => {
    for (const source of piece.sources) if (source.first > piece.first) source.first = piece.first - lead;
  };
  for (const piece of pieces) hoist(piece, 0.5);
  for (const piece of pieces.toReversed()) hoist(piece, 0);
  return pieces.sort((a, b) => a.first - b.first);
}

// All the entries have the same first `depth` steps in their scopes. A scope of more than `most` gets no group, since
// a frame around nearly everything tells nothing.
function boxesOfScope(entries, depth, key, side, most) {
  return piecesOf(entries, depth).flatMap(({ step, number, members }) => {
    if (step === undefined || members.length < SMALLEST_SCOPE) return members.map((entry) => entry.box);
    const innerKey = `${key}/${step}/${number}`;
    const inner = boxesOfScope(members, depth + 1, innerKey, side, most);
    if (members.length > most) return inner;
    const isWrapper = inner.length === 1 && inner[0].ordinal;
    const group = isWrapper ? inner[0] : makeGroup(innerKey, step, foldList(inner, innerKey, side));
    const title = isWrapper ? `${step}/${group.title}` : step;
    return Object.assign(group, { title, ordinal: title, signature: `/${stemOf(title)}` });
  });
}

function groupOfGraph(graph, key, title, side, extras = []) {
  // A Constant is shown as a weight of its readers, if it has any.
  const isDrawn = (node) => node.op !== "Constant" || !node.outputs[0]?.readers.length || node.outputs[0].isOutput;
  const nodes = inReadingOrder(graph.nodes.filter(isDrawn));
  adoptScopes(nodes);
  const entries = nodes.map((node) => ({
    scope: node.scope,
    outputs: node.outputs,
    box: boxOfNode(node),
  }));
  const boxes = foldList(boxesOfScope(entries, 0, key, side, NEARLY_ALL * entries.length), key, side);
  const inputs = graph.inputs.filter((value) => !value.isStored);
  const outputs = graph.owner ? [] : endBoxes("output", graph.outputs);
  return makeGroup(key, title, [...endBoxes("input", inputs), ...boxes, ...outputs, ...extras]);
}

function foldModel({ graphs, side }) {
  const functions = graphs.filter((graph) => !graph.owner && !graph.isMain);
  const bodies = functions.map((body, index) => groupOfGraph(body, `function ${index} ${body.name}`, body.name, side));
  const extras = bodies.length ? [makeGroup("functions", "Functions", splitIntoParts(bodies, "functions", side))] : [];
  return groupOfGraph(graphs[0], "", "", side, extras);
}
