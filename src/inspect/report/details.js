// The panel that describes the selected node, tensor or group.
const MOST_LISTED = 40;

class Details {
  // `select` and `fold` are called with what a link leads to. `files` and `titles` go by side.
  constructor(element, { select, fold, files, titles, examples }) {
    Object.assign(this, { element, select, fold, files, titles, examples });
    add(element, "p", "faint", "Click a node or a line for its shape and cost, and for the flag that cuts there.");
    add(element, "p", "faint", "Click a folded group to open it. Drag to move, and scroll with Ctrl to zoom.");
  }

  show(thing, side) {
    this.element.replaceChildren();
    this.element.scrollTop = 0;
    const path = add(this.element, "p", "path", "");
    add(path, "span", "side", this.titles[side]);
    for (const group of ancestorsOf(boxOf(thing))) {
      path.append(" › ");
      addButton(path, "link", () => this.fold(group, side), group.title).title = "Fold it";
    }
    if (thing.kind === "node") this.#showNode(thing);
    else if (thing.kind === "tensor") this.#showTensor(thing);
    else if (thing.kind === "group") this.#showGroup(thing);
    else this.#listTensors(counted(thing.values.length, "tensor"), thing.values);
  }

  #heading(title, name) {
    add(this.element, "h3", "", title);
    if (name) addText(this.element, "p", "name", name);
  }

  #list(title, items, fill) {
    if (!items.length) return;
    add(this.element, "h4", "", title);
    const list = add(this.element, "ul");
    for (const item of items.slice(0, MOST_LISTED)) fill(add(list, "li"), item);
    if (items.length > MOST_LISTED) add(list, "li", "faint", `and ${items.length - MOST_LISTED} more`);
  }

  #listNodes(title, nodes) {
    this.#list(title, nodes, (item, node) => {
      addText(
        addButton(item, "link", () => this.select(node), `${node.op} `),
        "span",
        "name",
        nameOf(node),
      );
    });
  }

  #listTensors(title, values) {
    this.#list(title, values, (item, value) => {
      const link = addButton(item, "link name", () => this.select(value));
      addText(link, "span", "", value.name);
      add(item, "div", "faint", typeWithElements(value) + (isWeight(value) && !value.elements ? ", a weight" : ""));
    });
  }

  #listPairs(title, pairs) {
    this.#list(title, pairs, (item, [name, text]) => {
      item.className = "pair";
      add(item, "span", "faint", name);
      add(item, "span", "", text);
    });
  }

  #showCosts(costs) {
    const known = costs.filter(([, [value, , omitted]]) => value || omitted);
    const pairs = known.map(([label, [value, formula, omitted], format]) => {
      const amount = `${formula ? "~" : ""}${format(value)}${omitted ? "+" : ""}`;
      return [label, value ? amount : "unknown"];
    });
    const formula = known[0]?.[1][1];
    this.#listPairs("Cost", pairs);
    if (formula) add(this.element, "p", "faint", `At ${this.examples}. ${known[0][0]}: ${formula}`);
  }

  #showNode(node) {
    this.#heading(node.op, node.name);
    if (node.fate)
      addText(this.element, "p", `fate ${node.mark}`, `${node.fate[0].toUpperCase()}${node.fate.slice(1)}.`);
    if (node.refusal) add(this.element, "p", "fate refused", `Refused: ${node.refusal}.`);
    this.#listNodes(`In ${this.titles[1 - node.side]}`, node.partners);
    this.#listTensors("Outputs", node.outputs);
    this.#showCosts([
      ["MACs", node.macs, formatCount],
      ["Memory access", node.traffic, formatBytes],
    ]);
    this.#showCut(node.outputs.filter((value) => value.readers.length || value.isOutput));
    this.#listTensors("Inputs", node.inputs);
    this.#listPairs("Attributes", node.attributes);
  }

  #showTensor(value) {
    this.#heading(isWeight(value) ? "Weight" : "Tensor", value.name);
    add(this.element, "p", "", typeWithElements(value));
    this.#listNodes("Computed by", value.producer ? [value.producer] : []);
    this.#listNodes("Read by", value.readers);
    this.#showCut([value]);
  }

  #showGroup(group) {
    const { gone, changed, new: added, refused } = totalsOf(group);
    const marks = Object.entries({ gone, changed, new: added, refused }).filter(([, count]) => count);
    this.#heading(group.title);
    add(this.element, "p", "", [captionOf(group)[1], ...marks.map(([mark, count]) => `${count} ${mark}`)].join(" · "));
    const [inputs, outputs] = [group.entries, group.exits].map((ports) => [
      ...new Set(ports.flatMap((port) => [...port.values])),
    ]);
    this.#listTensors("Outputs", outputs);
    this.#showCut(outputs);
    this.#listTensors("Inputs", inputs);
    this.#listPairs("Operators", operatorsIn([group]));
  }

  #showCut(values) {
    if (!values.length || values.length > MOST_LISTED) return;
    const [first] = values;
    add(this.element, "h4", "", `Cut ${this.files[first.side] || "the model"} here`);
    if (!first.graph.isMain) return add(this.element, "p", "faint", "A model is cut in its main graph only.");
    // A name that starts with a dash would pass for a flag.
    const isAmbiguous = values.some((value) => value.name.startsWith("-"));
    const flagFor = (flag) => {
      const start = isAmbiguous ? `${flag}=` : "";
      const words = values.map(({ name, escaped }) => (escaped ? `$'${start}${escaped}'` : shellWord(start + name)));
      return (isAmbiguous ? words : [flag, ...words]).join(" ");
    };
    for (const [label, flag] of Object.entries({ "To end here": "--outputs", "To start here": "--inputs" })) {
      add(this.element, "div", "faint", label);
      addText(this.element, "code", "flag", flagFor(flag));
    }
  }
}
