import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, readdirSync, statSync, symlinkSync, chmodSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { OnnxtrimError, check, diff, info, listRules, simplify, simplifyFile, versions } from "onnxtrim";
import { assertSameBytes, inRepository, modelBytes, modelPath, native, nativeResult, newFolder } from "./support.js";

const small = modelBytes("small.onnx");
const external = modelBytes("external/net.onnx");
const files = { "net.onnx.data": modelBytes("external/net.onnx.data") };

async function assertFails(promise, kind, message) {
  await assert.rejects(promise, OnnxtrimError);
  await assert.rejects(promise, { kind, message });
}

test("every kind of data gives the same model", async () => {
  const expected = nativeResult("small.onnx");
  const padded = new Uint8Array(small.length + 7);
  padded.set(small, 3);
  for (const data of [small, padded.subarray(3, -4), Uint8Array.from(small).buffer])
    assertSameBytes((await simplify(data)).model, expected);
  assertSameBytes(Buffer.from(await (await simplify(new Blob([small]))).model.arrayBuffer()), expected);
});

test("the report is the command's", async () => {
  const { report, text, html, files } = await simplify(small, { html: true });
  const run = (...flags) =>
    native(modelPath("small.onnx"), join(newFolder(), "out.onnx"), "--explain", "--graph-diff", ...flags);
  assert.deepEqual(report, JSON.parse(run("--json")));
  assert.equal(`Simplifying...\n${text}`, run());
  assert.match(html, /fuse_bn_into_conv/);
  assert.deepEqual(files, {});
});

for (const [options, flags] of [
  [{ setDim: { batch: 2 } }, "--set-dim batch=2"],
  [
    { overwriteInputShape: { image: [1, 0, 5, 2], offset: [1, 1] } },
    "--overwrite-input-shape image:1,0,5,2 offset:1,1",
  ],
  [{ skipOptimization: true }, "--skip-optimization"],
  [{ skipOptimization: [], exact: false, aggressive: undefined }, "--quiet"],
  [{ skipOptimizers: ["fuse_bn_into_conv"] }, "--skip-fuse-bn"],
  [{ constantFolding: false, setDim: { batch: 2 } }, "--skip-constant-folding --set-dim batch=2"],
  [{ shapeInference: false }, "--value-info none"],
  [{ tensorSizeThreshold: 0, setDim: { batch: 2 } }, "--no-large-tensor 0B --set-dim batch=2"],
  [{ targetOpsetVersion: 21 }, "--target-opset 21"],
  [{ targetOpsetVersion: -1 }, "--quiet"],
  [{ setDim: { batch: 2 }, setInput: { offset: [0.1, -2e-3] } }, "--set-dim batch=2 --set-input offset=0.1,-2e-3"],
  [
    { imageInputs: ["image"], imageUint8: true, imageMean: Float32Array.of(0.5), imageScale: 255 },
    "--image-inputs image --image-uint8 --image-mean 0.5 --image-scale 255",
  ],
  [{ ioType: { y: "float16" } }, "--io-type y=float16"],
  [
    { dtype: "float16", keepIoTypes: true, noMeasureRanges: true },
    "--dtype float16 --keep-io-types --no-measure-ranges",
  ],
  [{ flags: ["--set-dim=batch=2", "--rename", "y=out"], exact: true }, "--set-dim batch=2 --rename y=out --exact"],
  [{ rename: { y: "out" } }, "--rename y=out"],
  [{ annotateModelInfo: true }, "--annotate"],
]) {
  test(`${JSON.stringify(options)} is ${flags}`, async () => {
    assertSameBytes((await simplify(small, options)).model, nativeResult("small.onnx", flags.split(" ")));
  });
}

test("the core knows every option that the types name", async () => {
  const read = (name) => readFileSync(inRepository(`bindings/js/src/${name}.d.ts`), "utf8");
  const blocks = (read("index") + read("flags")).match(/interface \w+(Options|Flags)\b.*?\n}/gs).join("");
  const names = Array.from(blocks.matchAll(/^ {2}(\w+)\?:/gm), (match) => match[1]);
  assert.ok(names.length > 30);
  const isUnknown = (name) =>
    simplify(small, { [name]: true }).then(
      () => false,
      (error) => /has no option/.test(error.message),
    );
  assert.ok(await isUnknown("agressive"));
  for (const name of names) assert.ok(!(await isUnknown(name)), name);
});

test("external data goes in and comes out", async () => {
  const result = await simplify(external, { files, outputName: "out.onnx", check: 1 });
  const expected = nativeResult("external/net.onnx", [], "out.onnx");
  assertSameBytes(result.model, expected);
  assert.deepEqual(Object.keys(result.files), ["out.onnx.data"]);
  assertSameBytes(result.files["out.onnx.data"], `${expected}.data`);
  assert.equal(result.report.check.verdict, "passed");
});

test("a caller learns which data files a model reads or lacks", async () => {
  await assert.rejects(info(modelBytes("scattered/net.onnx")), { kind: "io", missingFile: "weights/all.bin" });
  const opened = new Set();
  await info(external, { files: { ...files, unread: small }, onOpen: (name) => opened.add(name) });
  assert.deepEqual([...opened], ["model.onnx", "net.onnx.data"]);
});

test("float16 is measured and checked with the runtime", async () => {
  const { model, report } = await simplify(small, { dtype: "float16", check: 1 });
  assert.equal(report.check.verdict, "passed");
  assert.match((await info(model)).inputs[0].type, /^float16/);
});

test("info lists inner tensors, and draws the graph", async () => {
  const { tensors, html } = await info(small, { tensors: ["fla*"], html: true });
  assert.deepEqual(tensors, JSON.parse(native("info", modelPath("small.onnx"), "--tensors", "fla*", "--json")).tensors);
  assert.equal(tensors[0].name, "flat");
  assert.match(html, /BatchNormalization/);
});

test("a result may have its input's name", async () => {
  const result = await simplify(external, { files, name: "net.onnx", outputName: "net.onnx" });
  assert.deepEqual(Object.keys(result.files), ["net.onnx.data"]);
  assertSameBytes(result.files["net.onnx.data"], `${nativeResult("external/net.onnx", [], "net.onnx")}.data`);
});

test("data in a subfolder is checked, in memory and on disk", async () => {
  const files = { "weights/all.bin": modelBytes("scattered/weights/all.bin") };
  for (const { report } of [
    await simplify(modelBytes("scattered/net.onnx"), { files, check: 2 }),
    await simplifyFile(modelPath("scattered/net.onnx"), join(newFolder(), "out.onnx"), { check: 2 }),
  ])
    assert.deepEqual([report.check.verdict, report.check.runs.length], ["passed", 2]);
});

test("a file is replaced in place, through a link to its folder", async () => {
  const [folder, link] = [newFolder(), join(newFolder(), "link é")];
  cpSync(modelPath("external"), folder, { recursive: true });
  symlinkSync(folder, link);
  const path = join(link, "net.onnx");
  chmodSync(path, 0o600);
  await simplifyFile(pathToFileURL(path), path);
  const { report } = await simplifyFile(path, join(newFolder(), "again.onnx"), { check: 1 });
  assert.equal(report.check.verdict, "passed");
  assertSameBytes(readFileSync(`${path}.1.data`), `${nativeResult("external/net.onnx", [], "net.onnx")}.data`);
  assertSameBytes(readFileSync(`${path}.data`), modelPath("external/net.onnx.data"));
  assert.deepEqual(readdirSync(folder).sort(), ["net.onnx", "net.onnx.1.data", "net.onnx.data"]);
  assert.equal(statSync(path).mode & 0o777, 0o600);
});

test("weights are read beyond 4 GiB", async () => {
  const output = join(newFolder(), "simplified.onnx");
  await simplifyFile(modelPath("far.onnx"), output);
  assertSameBytes(readFileSync(`${output}.data`), `${nativeResult("far.onnx")}.data`);
});

test("a rare operator is folded by the runtime", async () => {
  const { model, report } = await simplify(modelBytes("rare.onnx"), { valueInfo: "none" });
  assert.deepEqual(report.after.operators, { Constant: 1, Mul: 1 });
  assert.ok(Buffer.from(model).includes(Buffer.from(Float32Array.of(-8).buffer)));
  const without = await simplify(modelBytes("rare.onnx"), { runtime: false, check: 1 });
  assert.equal(without.report.after.operators.Det, 1);
  assert.match(without.report.notes.join(), /ONNX Runtime/);
  assert.equal(without.report.check.verdict, "undecided");
});

test("the runtime is loaded only when it is needed", async () => {
  const runtime = "data:text/javascript,throw new Error('loaded')";
  await simplify(small, { runtime });
  await assert.rejects(simplify(modelBytes("rare.onnx"), { runtime }), { message: "loaded" });
});

test("the check finds a wrong rule", async () => {
  const text = (words) => new TextEncoder().encode(words);
  const header = '<domain: "rules", opset_import: ["" : 18]>';
  const rule = `${header} wrong (a, b) => (y) { y = Add(a, b) } ${header} instead (a, b) => (y) { y = Sub(a, b) }`;
  const { report } = await simplify(small, { rules: ["mine.txt"], files: { "mine.txt": text(rule) }, check: 1 });
  assert.equal(report.check.verdict, "failed");
  assert.match(report.check.culprits[0].rule, /wrong/);
});

test("a rewriter's model becomes the result", async () => {
  const others = [modelBytes("markup.onnx")];
  const { report } = await simplify(small, { rewriter: () => others.pop() });
  assert.deepEqual(report.after.operators, { Relu: 1 });
});

test("progress, cancelling and a callback's exception", async () => {
  const stages = [];
  const note = (step) => stages.push(step);
  const { model } = await simplify(small, { check: 1, onProgress: note, onWritten: note });
  assert.deepEqual(stages, ["Reading", "Rewriting", "Checking", model.length, "Writing"]);

  const folder = newFolder();
  const run = (options) => simplifyFile(modelPath("small.onnx"), join(folder, "out.onnx"), options);
  let stage;
  await assertFails(
    run({ onProgress: (next) => (stage = next), shouldCancel: () => stage === "Writing" }),
    "cancelled",
    /cancelled/,
  );
  const mine = new SyntaxError("mine");
  const raise = () => {
    throw mine;
  };
  for (const callback of ["onProgress", "shouldCancel", "rewriter"])
    await assert.rejects(run({ [callback]: raise }), (error) => error === mine);
  assert.deepEqual(readdirSync(folder), []);
});

test("a profile needs no thread", async () => {
  const { trace, text, files } = await simplify(small, { profile: true });
  const pipeline = JSON.parse(trace).traceEvents.find(({ name }) => name === "Pipeline");
  assert.ok(pipeline.dur > 0 && pipeline.args.peak_rss_mb > 1);
  assert.match(text, /Pipeline/);
  assert.deepEqual(files, {});
});

test("info, diff, rules and the version", async () => {
  const expected = JSON.parse(native("info", modelPath("small.onnx"), "--json"));
  assert.deepEqual(expected.inputs[0].dims, ["batch", 32, null, 2]);
  assert.deepEqual(await info(small), expected);
  assert.deepEqual(await info(modelPath("small.onnx")), expected);
  assert.deepEqual((await info(small, { setDim: { batch: 4 } })).inputs[1].dims, [4, 1]);
  const { tensors, html } = await info(small, { tensors: ["*"], html: true });
  assert.deepEqual(tensors, JSON.parse(native("info", modelPath("small.onnx"), "--json", "--tensors", "*")).tensors);
  assert.ok(html.includes(tensors[0].type));

  const paths = [modelPath("small.onnx"), nativeResult("small.onnx")];
  const changes = JSON.parse(native("diff", ...paths, "--json"));
  assert.deepEqual(await diff(...paths), changes);
  assert.deepEqual(await diff(...paths.map((path) => readFileSync(path))), changes);

  assert.ok((await listRules()).some(({ name }) => name === "fuse_bn_into_conv"));
  const { version } = JSON.parse(readFileSync(inRepository("bindings/js/package.json")));
  assert.deepEqual(await versions(), { onnxtrim: version });
});

test("bad input gets an error that names the cause", async () => {
  const folder = newFolder();
  const output = join(folder, "out.onnx");
  execFileSync("mkfifo", [join(folder, "pipe")]);
  await assertFails(simplify(small.subarray(0, 900)), "invalidModel", /model\.onnx/);
  await assertFails(simplify(new File([], "mine.onnx")), "invalidModel", /mine\.onnx.*empty/);
  await assertFails(simplify(external), "io", /net\.onnx\.data/);
  await assertFails(simplify(external, { files: { "../net.onnx.data": small } }), "invalidOption", /outside/);
  await assertFails(simplify(small, { setDim: { bach: 1 } }), "invalidOption", /bach.*batch/);
  await assertFails(simplify(small, { agressive: true }), "invalidOption", /agressive \(did you mean 'aggressive'/);
  await assertFails(simplify(small, { output: "y" }), "invalidOption", /no option output\b/);
  await assertFails(simplify(small, { enableOptimization: ["x"] }), "invalidOption", /listRules\(\)/);
  await assertFails(simplify(small, { check: 1.5 }), "invalidOption", /1\.5/);
  for (const checkRtol of ["0x1", "+1", "1e999", "1,5"])
    await assertFails(simplify(small, { checkRtol }), "invalidOption", /tolerance/);
  await assertFails(simplify(null), "invalidOption", /Uint8Array/);
  await assertFails(simplify("model.onnx"), "invalidOption", /simplifyFile/);
  await assertFails(simplifyFile(join(folder, "missing.onnx"), output), "io", /missing\.onnx.*No such file/);
  await assertFails(simplifyFile(join(folder, "pipe"), output), "io", /not a regular file/);
});

test("calls do not disturb each other", async () => {
  const results = await Promise.all([1, 2, 3].map((batch) => simplify(small, { setDim: { batch } })));
  for (const [index, { model }] of results.entries()) assert.equal((await info(model)).inputs[0].dims[0], index + 1);
});

test("two models are compared layer by layer, with progress", async () => {
  const steps = [];
  const { model } = await simplify(small);
  const { report, text } = await check(small, model, { layers: true, onCheckProgress: (step) => steps.push(step) });
  assert.deepEqual([report.verdict, report.runs.length, report.layers.first_jump], ["passed", 3, null]);
  assert.ok(report.layers.tensors.length > 0);
  assert.match(text, /The error jumps nowhere/);
  assert.deepEqual(steps[1], { step: "Running the original", done: 0, total: 3 });
});
