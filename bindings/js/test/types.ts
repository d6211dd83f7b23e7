// Compiled, never run.
import { OnnxtrimError, check, diff, info, listRules, simplify, simplifyFile, versions } from "onnxtrim";

declare const bytes: Uint8Array;
declare const file: File;

const fromBytes = await simplify(bytes, { setDim: { batch: 1 }, check: 3, skipOptimizers: [], profile: true });
new Blob([fromBytes.model, ...Object.values(fromBytes.files)]);
fromBytes.report.check?.verdict satisfies "passed" | "failed" | "undecided" | undefined;
await simplify(fromBytes.model, { files: fromBytes.files, rewriter: (model) => model });

const fromFile = await simplify(file, { files: { "model.onnx.data": file }, onProgress: (stage) => stage.length });
fromFile.model satisfies Blob;

(await simplifyFile("a.onnx", new URL("file:///b.onnx"), { profile: "trace.json" })).text satisfies string;
(await info("a.onnx")).inputs[0].dims?.[0] satisfies number | string | null | undefined;
(await diff(bytes, file)).removed_nodes[0].op_type satisfies string;
(await info(bytes, { tensors: ["conv*"] })).tensors?.[0].type satisfies string | undefined;
(await check(bytes, file, { layers: true })).report.layers?.tensors[0].cosine satisfies number | undefined;
await simplify(bytes, { dtype: "float16", imageNhwc: true, imageMean: [0.5], flags: ["--exact"] });
(await listRules())[0].name satisfies string;
(await versions()).onnxtrim satisfies string;

export const isTooLarge = (error: unknown) => error instanceof OnnxtrimError && error.kind === "outOfMemory";

// @ts-expect-error: a path needs simplifyFile.
await simplify("a.onnx");
// @ts-expect-error: misspelt.
await simplify(bytes, { agressive: true });
// @ts-expect-error: on disk, the files are beside the model.
await simplifyFile("a.onnx", "b.onnx", { files: {} });
