// Turns an options object into the command's flags. The core parses and judges them.
import { invalidOption } from "./error.js";
import { SEPARATORS } from "./separators.js";

// Options that are no flags.
const OWN = [
  "check",
  "checkThreads",
  "files",
  "flags",
  "name",
  "onCheckProgress",
  "onOpen",
  "onProgress",
  "onWritten",
  "outputName",
  "rewriter",
  "runtime",
  "shouldCancel",
];

// Options that stand for others. All but the first are onnxsim's.
const SHORTHANDS = new Map(
  Object.entries({
    html: (on) => ({ explain: on, graphDiff: on }),
    annotateModelInfo: (on) => ({ annotate: on }),
    constantFolding: (on) => ({ skipConstantFolding: !on }),
    shapeInference: (on) => ({ valueInfo: !on && "none" }),
    skipOptimizers: (rules) => ({ skipOptimization: rules }),
    targetOpsetVersion: (version) => ({ targetOpset: version > 0 && version }),
    tensorSizeThreshold: (bytes) => ({ noLargeTensor: bytes }),
  }),
);

function valuesOf(key, value) {
  if (typeof value !== "object") return [String(value)];
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return Array.from(value, String);
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return entries.map(([name, item]) => `${name}${SEPARATORS[key] ?? "="}${item}`);
}

function flagsAmong(words) {
  if (!Array.isArray(words)) throw invalidOption("flags takes an array of words");
  const flags = [];
  for (const word of words.map(String)) {
    if (/^-\D/.test(word)) flags.push([word, []]);
    else if (flags.length > 0) flags.at(-1)[1].push(word);
    else throw invalidOption(`${JSON.stringify(word)} follows no flag`);
  }
  return flags;
}

// Pairs of a flag and its values.
export const flagsOf = (options) => [...flagsOfNamed(options), ...flagsAmong(options.flags ?? [])];

export const asksForCheck = (options) =>
  Boolean(options.check) || flagsOf(options).some(([flag]) => flag.startsWith("--check-n"));

// An option that is false or empty is not given.
function flagsOfNamed(options) {
  return Object.entries(options).flatMap(([key, value]) => {
    if (value === undefined || value === null || OWN.includes(key)) return [];
    if (SHORTHANDS.has(key)) return flagsOfNamed(SHORTHANDS.get(key)(value));
    const flag = `--${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
    if (typeof value === "boolean") return value ? [[flag, []]] : [];
    const values = valuesOf(key, value);
    return values.length > 0 ? [[flag, values]] : [];
  });
}
