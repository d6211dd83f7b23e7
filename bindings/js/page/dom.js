export const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so a name from a model is never markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const formatCount = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatSize(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 3);
  return `${(bytes / 1024 ** power).toFixed(power > 0 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

// As in the report's headline, constants do not count.
export function nodeCount({ operators }) {
  return Object.values(operators).reduce((sum, count) => sum + count, 0) - (operators.Constant ?? 0);
}
