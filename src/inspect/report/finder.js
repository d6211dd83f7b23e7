// The search for nodes and tensors, by words from their names, operators and types.
const MOST_FOUND = 50;

// A name that equals the query comes first. Nodes come before tensors, and the first model before the second.
function findThings(things, query) {
  const words = query.toLowerCase().split(/\s+/);
  const matches = things.filter((thing) => {
    thing.words ??= (thing.op ? `${thing.op} ${nameOf(thing)}` : `${thing.name} ${thing.type}`).toLowerCase();
    return words.every((word) => thing.words.includes(word));
  });
  const isExact = (thing) => thing.name === query;
  return [...matches.filter(isExact), ...matches.filter((thing) => !isExact(thing))];
}

function setUpFinder(models, titles, select) {
  const [field, list] = [byId("find"), byId("found")];
  const things = [...models.flatMap((model) => model.nodes), ...models.flatMap((model) => model.values)];
  const choose = (thing) => {
    field.focus({ preventScroll: true });
    list.hidden = true;
    select(thing);
  };
  const search = () => {
    const query = field.value.trim();
    const found = query ? findThings(things, query) : [];
    list.hidden = !query;
    list.replaceChildren();
    for (const thing of found.slice(0, MOST_FOUND)) {
      const button = addButton(list, "", () => choose(thing));
      add(button, "span", "name", thing.op ? nameOf(thing) : thing.name);
      add(button, "span", "faint", (thing.op ?? thing.type) + (models.length > 1 ? ` · ${titles[thing.side]}` : ""));
    }
    if (!found.length) add(list, "p", "faint", "No node or tensor has this in its name.");
    if (found.length > MOST_FOUND)
      add(list, "p", "faint", `and ${(found.length - MOST_FOUND).toLocaleString("en")} more`);
  };
  field.addEventListener("input", search);
  field.addEventListener("click", search);
  byId("finder").addEventListener("keydown", (event) => {
    const stops = [field, ...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops[stops.indexOf(event.target) + step]?.focus();
    else if (event.key === "Enter" && event.target === field) stops[1]?.click();
    else if (event.key === "Escape") list.hidden = true;
    else return;
    event.preventDefault();
  });
  document.addEventListener("click", (event) => (list.hidden ||= !byId("finder").contains(event.target)));
}
