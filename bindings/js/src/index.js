// The package in browsers.
import { makeApi } from "./api.js";

export { OnnxtrimError } from "./error.js";
export const { simplify, simplifyFile, check, info, diff, listRules, versions } = makeApi(() =>
  WebAssembly.compileStreaming(fetch(new URL("../dist/onnxtrim.wasm", import.meta.url))),
);
