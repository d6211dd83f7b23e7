// A field for each size that the model's inputs leave open.
import { element } from "./dom.js";
import { flagWords } from "./command.js";

const ANY_SIZE = { inputMode: "numeric", pattern: " *[0-9]* *", title: "A whole number" };
// In a shape, 0 stands for a dim that is left alone.
const POSITIVE_SIZE = { inputMode: "numeric", pattern: " *([1-9][0-9]*)? *", title: "A whole number above 0" };
const SHAPE = { pattern: "[0-9, ]*", title: "Sizes, as in 1, 3, 224, 224" };

// Some exporters write such a word for every open dim, equal or not.
const isNamed = (dim) => typeof dim === "string" && !/^(\?|\*|-1|none)$/i.test(dim);
const isUnnamed = (dim) => !isNamed(dim) && !(typeof dim === "number" && dim > 0);

// Fills `list`, and returns a function that gives the flags for what was typed.
export function showSizes(list, inputs) {
  list.replaceChildren();
  const addField = (label, rule) => {
    const field = element("input", { placeholder: "Any", autocomplete: "off", ...rule });
    list.append(element("label", { className: "field" }, element("span", { className: "name" }, label), field));
    return () => field.value.replaceAll(" ", "");
  };

  const names = new Set(inputs.flatMap(({ dims }) => dims?.filter(isNamed) ?? []));
  const named = [...names].map((name) => [name, addField(name, ANY_SIZE)]);
  const shapes = inputs.map(({ name, type, dims }) => {
    const isTensor = /^\w+$/.test(type);
    if (!dims) return [name, isTensor ? [addField(`Shape of ${name}`, SHAPE)] : []];
    return [
      name,
      dims.map((dim, axis) => (isUnnamed(dim) ? addField(`${name}, axis ${axis}`, POSITIVE_SIZE) : () => "")),
    ];
  });

  return () => {
    const dims = named.filter(([, size]) => size()).map(([name, size]) => `${name}=${size()}`);
    const pinned = shapes
      .filter(([, sizes]) => sizes.some((size) => size()))
      .map(([name, sizes]) => `${name}:${sizes.map((size) => size() || 0).join()}`);
    return [...flagWords("--set-dim", dims), ...flagWords("--overwrite-input-shape", pinned)];
  };
}
