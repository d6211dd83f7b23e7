// Turns an options object into the command's flags. The core parses and judges them.
import { SEPARATORS } from "./separators.js";

// Options that are no flags.
const OWN = [
  "check",
  "checkThreads",
  "files",
  "name",
  "onCheckProgress",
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

// Pairs of a flag and its values. An option that is false or empty is not given.
export function flagsOf(options) {
  return Object.entries(options).flatMap(([key, value]) => {
    if (value === undefined || value === null || OWN.includes(key)) return [];
    if (SHORTHANDS.has(key)) return flagsOf(SHORTHANDS.get(key)(value));
    const flag = `--${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
    if (typeof value === "boolean") return value ? [[flag, []]] : [];
    const values = valuesOf(key, value);
    return values.length > 0 ? [[flag, values]] : [];
  });
}
