// Turns the lists that page.cc writes into nodes, values and graphs that point to each other.

// `side` is 0 for the first model and 1 for the second.
function decodeModel(drawing, side) {
  const graphs = drawing.graphs.map(([name]) => ({ name, nodes: [] }));
  const values = drawing.values.map(([name, type, elements, graph, isStored, escaped], id) => {
    return { kind: "tensor", side, id, name, type, elements, graph: graphs[graph], isStored, escaped, readers: [] };
  });
  const valuesAt = (places) => places.map((place) => values[place]).filter(Boolean);
  const nodes = drawing.nodes.map(([op, name, scope, graph, inputs, outputs, attributes, macs, traffic, refusal]) => {
    const node = { kind: "node", side, op, name, attributes, macs, traffic, refusal, bodies: [], partners: [] };
    node.scope = scope.split("/", 24).filter(Boolean);
    node.graph = graphs[graph];
    node.inputs = valuesAt(inputs);
    node.outputs = valuesAt(outputs);
    node.graph.nodes.push(node);
    for (const value of node.inputs) if (value.readers.at(-1) !== node) value.readers.push(node);
    for (const value of node.outputs) value.producer = node;
    return node;
  });
  drawing.graphs.forEach(([, owner, inputs, outputs], place) => {
    const graph = Object.assign(graphs[place], { owner: nodes[owner], isMain: place === 0 });
    graph.inputs = valuesAt(inputs);
    graph.outputs = valuesAt(outputs);
    graph.owner?.bodies.push(graph);
    for (const value of graph.outputs) value.isOutput = true;
  });
  return { side, nodes, values, graphs };
}

// Gives each node its `fate` in words, its `mark`, and its `partners` in the other model.
function linkModels([before, after], { fates, sources }) {
  const link = (model, other, accounts) => {
    accounts.forEach(([mark, text, places], place) => {
      Object.assign(model.nodes[place], { fate: text, mark, partners: places.map((one) => other.nodes[one]) });
    });
  };
  link(before, after, fates);
  link(after, before, sources);
}

const nameOf = (node) => node.name || (node.outputs[0]?.name ?? "");
const typeWithElements = (value) => value.type + (value.elements ? ` = ${value.elements}` : "");
const isWeight = (value) => value.isStored || value.producer?.op === "Constant";
