// Where only our own kernels fold, WebAssembly writes the native command's bytes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { simplify } from "onnxtrim";
import { assertSameBytes, modelBytes, nativeResult } from "./support.js";

for (const name of ["resnet50.onnx", "shufflenet.onnx", "large.onnx", "chain.onnx", "nested.onnx", "ifs.onnxtxt"]) {
  test(name, async () => {
    const { model } = await simplify(modelBytes(name), { name, runtime: false });
    assertSameBytes(model, nativeResult(name));
  });
}

test("the cases of every rule", async () => {
  const cases = JSON.parse(modelBytes("rules.json"));
  const differing = [];
  let compared = 0;
  for (const { file, rule } of cases) {
    const options = { aggressive: true, enableOptimization: [rule], runtime: false };
    const { model, report } = await simplify(modelBytes(file), options);
    if (report.notes.some((note) => note.includes("ONNX Runtime"))) continue;
    compared += 1;
    const expected = readFileSync(nativeResult(file, ["--aggressive", "--enable-optimization", rule]));
    if (!expected.equals(model)) differing.push(file);
  }
  assert.deepEqual(differing, []);
  assert.ok(compared > 0.9 * cases.length);
});
