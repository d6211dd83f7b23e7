// The package as users get it: packed, and installed outside the source tree.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { assertSameBytes, inRepository, modelPath, nativeResult, newFolder } from "./support.js";

test("the module is under 2 MiB compressed", () => {
  assert.ok(gzipSync(readFileSync(inRepository("bindings/js/dist/onnxtrim.wasm"))).length < 2 * 2 ** 20);
});

test("the example simplifies SqueezeNet", () => {
  const cwd = newFolder();
  const run = (command, ...words) => execFileSync(command, words, { cwd, encoding: "utf8" });
  cpSync(inRepository("examples/node"), cwd, { recursive: true });
  const archive = run("npm", "pack", "--silent", inRepository("bindings/js")).trim();
  run("npm", "install", "--silent", "--prefer-offline", "--ignore-scripts", "--no-audit", archive);

  const example = ["simplify.js", modelPath("squeezenet.onnx"), "small.onnx"];
  assert.match(run(process.execPath, ...example), /Input data_0: float\[1, 3, 224, 224\].*Dropout.*passed/s);
  assertSameBytes(readFileSync(join(cwd, "small.onnx")), nativeResult("squeezenet.onnx"));

  run("node_modules/.bin/onnxtrim-web", "--copy-to", "site");
  for (const file of [
    "index.html",
    "page/worker.js",
    "dist/onnxtrim.wasm",
    "runtime/ort-wasm-simd-threaded.wasm",
    "THIRD_PARTY_NOTICES.txt",
  ])
    assert.ok(existsSync(join(cwd, "site", file)), file);

  rmSync(join(cwd, "node_modules/onnxruntime-web"), { recursive: true });
  const { status, stdout } = spawnSync(process.execPath, example, { cwd, encoding: "utf8" });
  assert.equal(status, 1);
  assert.match(stdout, /Finish.*needs ONNX Runtime/s);
});
