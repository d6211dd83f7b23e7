// The list of a model's inputs, with a field for each dim that is not fixed.
import { element } from "./dom.js";

const row = (name, ...shape) =>
  element("li", {}, element("b", {}, name), element("span", { className: "shape" }, ...shape));

export const plainRow = ({ name, type }) => row(name, type);

function field(placeholder, ariaLabel, properties) {
  const size = Math.min(Math.max(placeholder.length, 4), 32);
  return element("input", { placeholder, ariaLabel, size, autocomplete: "off", ...properties });
}

// Dims with one name need not be equal, so they follow each other only until they are edited themselves.
function linkNamesakes(fields) {
  const leaders = new Map();
  const edited = new Set();
  for (const source of fields) {
    source.addEventListener("input", () => {
      edited.add(source);
      if (!leaders.has(source.name)) leaders.set(source.name, source);
      if (source.name === "" || leaders.get(source.name) !== source) return;
      for (const other of fields) if (other.name === source.name && !edited.has(other)) other.value = source.value;
    });
  }
}

// Fills `list`, and returns a function that gives the pinned shapes.
export function showInputs(list, inputs) {
  const dimFields = [];
  const pins = [];
  const rows = inputs.map((input) => {
    const { name, type, dims } = input;
    if (!dims && !/^\w+$/.test(type)) return plainRow(input);
    if (!dims) {
      const whole = field("any shape", `Shape of ${name}`, {
        pattern: "[0-9, ]*",
        title: "Sizes, as in 1, 3, 224, 224",
      });
      pins.push([name, [whole], () => [whole.value]]);
      return row(name, type, whole);
    }
    const sizeRule = { inputMode: "numeric", pattern: " *[1-9][0-9]* *", title: "A whole number above 0" };
    const parts = dims.map((dim, axis) =>
      typeof dim === "number"
        ? element("span", {}, String(dim))
        : field(dim ?? "?", `${name}, axis ${axis}${dim ? ` (${dim})` : ""}`, {
            ...sizeRule,
            name: dim ? `dim ${dim}` : "",
          }),
    );
    const fields = parts.filter((part) => part instanceof HTMLInputElement);
    dimFields.push(...fields);
    pins.push([name, fields, () => parts.map((part) => part.value || 0)]);
    const times = () => element("span", { className: "faint", ariaHidden: "true" }, "×");
    const shape = parts.flatMap((part, axis) => (axis > 0 ? [times(), part] : [part]));
    return row(name, element("span", { className: "faint" }, type.split("[")[0]), ...shape);
  });
  list.replaceChildren(...rows);
  linkNamesakes(dimFields);
  const isPinned = ([, fields]) => fields.some((one) => one.value.trim() !== "");
  return () => Object.fromEntries(pins.filter(isPinned).map(([name, , sizes]) => [name, sizes()]));
}
