// The package in Node.js.
import { readFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { makeApi } from "./api.js";

export { OnnxtrimError } from "./error.js";
export const { simplify, simplifyFile, check, info, diff, listRules, versions } = makeApi(
  async () => WebAssembly.compile(await readFile(new URL("../dist/onnxtrim.wasm", import.meta.url))),
  {
    cores: availableParallelism(),
    loader: async () => (await import("../dist/disk.js")).default,
    pathOf: (path) => (path instanceof URL ? fileURLToPath(path) : path),
  },
);
