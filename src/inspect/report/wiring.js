// Which boxes of a group pass tensors to which. Tensors cross the group's border at its `entries` and `exits`.
const FEWEST_TAPS = 3;

// A link has a box or port at each end, and the `values` that pass along it.
function linksOf(group) {
  const ownerOf = new Map(group.children.flatMap((child) => child.leaves.map((leaf) => [leaf, child])));
  const entryOf = new Map(group.entries.flatMap((port) => [...port.values].map((value) => [value, port])));
  const links = [];
  const linkTo = (to, values) => {
    for (const [from, passed] of groupedBy(values, (value) => ownerOf.get(value.box) ?? entryOf.get(value))) {
      if (from && from !== to) links.push({ from, to, values: new Set(passed) });
    }
  };
  for (const child of group.children)
    linkTo(
      child,
      child.leaves.flatMap((leaf) => leaf.reads),
    );
  for (const port of group.exits) linkTo(port, port.values);
  return links;
}

// Each link into a group gets an entry there. Links out of it share an exit if they carry the same tensors.
function givePorts(group, links) {
  for (const child of group.children) Object.assign(child, { entries: [], exits: [] });
  for (const link of links) {
    if (link.to.children) link.to.entries.push((link.entry = { values: link.values }));
    if (!link.from.children) continue;
    const key = [...link.values].map((value) => value.id).join();
    link.exit = link.from.exits.find((port) => port.key === key);
    if (!link.exit) link.from.exits.push((link.exit = { key, values: link.values }));
  }
}

// The length of the longest path to each end. Folded scopes may form a cycle, which counts once.
function depthsOf(links) {
  const into = groupedBy(links, (link) => link.to);
  const depths = new Map();
  const depthOf = (end) => {
    if (!depths.has(end)) {
      depths.set(end, 0);
      depths.set(
        end,
        (into.get(end) ?? []).reduce((most, link) => Math.max(most, depthOf(link.from) + 1), 0),
      );
    }
    return depths.get(end);
  };
  for (const link of links) depthOf(link.to);
  return depths;
}

// A mask that every layer reads would need a line for each. So the long links of one end, the `hub`, become one trunk
// with a junction at each depth.
function bundle(links, depths, hub) {
  const [tip, hubPort] = hub === "from" ? ["to", "exit"] : ["from", "entry"];
  const span = (link) => depths.get(link.to) - depths.get(link.from);
  const keyOf = (link) => (span(link) > 1 ? (link[hubPort] ?? link[hub]) : null);
  return [...groupedBy(links, keyOf)].flatMap(([key, members]) => {
    const taps = [...groupedBy(members, span)].sort((a, b) => a[0] - b[0]).map(([, list]) => list);
    if (!key || taps.length < FEWEST_TAPS) return members;
    let trunk = { [hub]: members[0][hub], [hubPort]: members[0][hubPort] };
    return taps.flatMap((tapped, index) => {
      const junction = { isJunction: true };
      const values = new Set(taps.slice(index).flatMap((list) => list.flatMap((link) => [...link.values])));
      const piece = { ...trunk, [tip]: junction, values };
      trunk = { [hub]: junction };
      return [piece, ...tapped.map((link) => ({ ...link, [hub]: junction, [hubPort]: undefined }))];
    });
  });
}

// The group has its ports: it is the root, or its parent has been wired.
function wire(group) {
  group.entries ??= [];
  group.exits ??= [];
  const links = linksOf(group);
  givePorts(group, links);
  const depths = depthsOf(links);
  return bundle(bundle(links, depths, "from"), depths, "to");
}
