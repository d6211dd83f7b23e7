// Which data files the page gives a model. A file is stood in for by a word.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Selection } from "../page/selection.js";

const holding = (files) => new Selection().receiving(Object.entries(files));
const dataOf = (selection) => Object.fromEntries(selection.data);

test("one picked file is not taken for two locations of its name", () => {
  const guessing = holding({ "net.onnx": "model", "w.bin": "either" }).lookingFor("a/w.bin");
  assert.deepEqual(dataOf(guessing), { "a/w.bin": "either" });
  let asking = guessing.lookingFor("b/w.bin");
  assert.deepEqual(dataOf(asking), {});
  for (const folder of ["a", "b"]) {
    assert.equal(asking.lookingFor(`${folder}/w.bin`), undefined);
    asking = asking.with({ missing: `${folder}/w.bin` }).receiving([["w.bin", folder]]);
  }
  assert.deepEqual(dataOf(asking), { "a/w.bin": "a", "b/w.bin": "b" });
});

test("in a folder, a namesake in another place is not taken", () => {
  assert.equal(holding({ "f/net.onnx": "model", "f/w.bin": "other" }).lookingFor("sub/w.bin"), undefined);
});

test("of two files that fit, neither is taken", () => {
  const files = (...paths) => paths.map((path, index) => [path, index]);
  assert.deepEqual(dataOf(new Selection().receiving(files("net.onnx", "w.bin", "w.bin"))), {});
  const asking = holding({ "net.onnx": "model" }).with({ missing: "w.bin" });
  assert.equal(asking.receiving(files("half/w.bin", "full/w.bin")), undefined);
});

test("a folder that is added on request brings all of its data", () => {
  const asking = holding({ "net.onnx": "model" }).with({ missing: "sub/a" });
  const supplied = asking.receiving(Object.entries({ "f/sub/a": "a", "f/sub/b": "b" }));
  assert.deepEqual(dataOf(supplied), { "sub/a": "a", "sub/b": "b" });
});

test("a browser's numbered copy makes the file of that name doubtful", () => {
  const given = (...names) => names.map((name) => [name, name]);
  for (const copy of ["net.onnx (1).data", "net.onnx(2).data", "net (1).onnx.data", "net (1).onnx"]) {
    const selection = new Selection().withModel("net.onnx", given("net.onnx", "net.onnx.data", copy));
    assert.equal(selection.data.has("net.onnx.data"), false, copy);
  }
  const asking = new Selection().receiving(given("net.onnx")).with({ missing: "w.bin" });
  assert.equal(asking.receiving(given("w.bin", "w (1).bin")), undefined);
  assert.ok(asking.receiving(given("w.bin")).data.has("w.bin"));
  assert.equal(new Selection().receiving(given("net.onnx", "w (1).bin", "w (2).bin")).data.size, 2);
});
