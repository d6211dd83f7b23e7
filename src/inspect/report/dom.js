// Making elements and wording numbers. Text from the model arrives only as JSON, and only ever goes into text nodes.
const byId = (id) => document.getElementById(id);

// Appends an element with this class, and with these texts and elements in it.
function add(parent, tag, className = "", ...content) {
  const element = parent.appendChild(document.createElement(tag));
  if (className) element.className = className;
  element.append(...content);
  return element;
}

// Appends an element whose lines may break after a name's slashes, and not within a flag.
function addText(parent, tag, className, text) {
  const element = add(parent, tag, className);
  text.split(/(?<![^ ])(--[a-z][a-z-]{1,30})/).forEach((part, index) => {
    if (index % 2) return add(element, "span", "whole", part);
    for (const step of part.split(/(?<=[^/]\/)/)) element.append(step, document.createElement("wbr"));
    element.lastChild.remove();
  });
  return element;
}

function addShape(parent, tag, attributes = {}, text = "") {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  if (text) shape.textContent = text;
  return shape;
}

function addButton(parent, className, onClick, ...content) {
  const button = add(parent, "button", className, ...content);
  button.addEventListener("click", onClick);
  return button;
}

// Shows the section that the element belongs to.
function unhide(id) {
  byId(id).closest("section").hidden = false;
  return byId(id);
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function withUnit(amount, step, units) {
  let unit = 0;
  for (; amount >= step && unit + 1 < units.length; ++unit) amount /= step;
  return amount.toFixed(unit ? 1 : 0) + units[unit];
}
const formatCount = (count) => withUnit(count, 1000, ["", "K", "M", "G", "T", "P", "E"]);
const formatBytes = (bytes) => withUnit(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);

// Names tend to differ at their ends, so the middle goes.
function shortened(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const head = Math.floor(most / 2);
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - most).join("")}`;
}

// One word for a POSIX shell. Zsh would expand an equals sign at the start.
const shellWord = (text) => (/^(?!=)[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

// A Map from each key to its items, in the order of their first appearance.
function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
