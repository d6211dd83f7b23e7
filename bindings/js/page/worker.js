// Makes one call, away from the page's thread.
import { info, simplify } from "../src/index.js";

const runtime = new URL("../runtime/ort-wasm-simd-threaded.mjs", import.meta.url);

async function read({ model, options }) {
  const used = new Set();
  const onOpen = (name) => name !== model.name && used.add(name);
  const found = await info(model, { ...options, onOpen }).then(
    (info) => ({ info }),
    (error) => (error.missingFile ? { missing: error.missingFile } : Promise.reject(error)),
  );
  postMessage({ result: { ...found, used: [...used] } });
}

async function run({ model, options, keeper }) {
  const onProgress = (stage) => postMessage({ progress: { stage } });
  const onCheckProgress = (progress) => postMessage({ progress });
  let lastTold = 0;
  const onWritten = (written) => {
    if (performance.now() - lastTold < 100) return;
    lastTold = performance.now();
    postMessage({ progress: { written } });
  };
  const hasRuntime = (await fetch(runtime, { method: "HEAD" })).ok;
  const callbacks = { onProgress, onCheckProgress, onWritten };
  const result = await simplify(model, { ...options, ...callbacks, html: true, runtime: hasRuntime && runtime });
  const files = [[options.outputName, result.model], ...Object.entries(result.files)];
  const { before, after, check, target } = result.report;
  keeper.postMessage({ files, report: { before, after, check, target }, html: result.html });
}

onmessage = ({ data }) =>
  ({ read, run })[data.call](data).catch(({ kind, message }) => postMessage({ error: { kind, message } }));
