// Makes one call, away from the page's thread.
import { info, simplify } from "../src/index.js";

const runtime = new URL("../runtime/ort-wasm-simd-threaded.mjs", import.meta.url);

async function run(model, options) {
  const onProgress = (stage) => postMessage({ progress: { stage } });
  let lastTold = 0;
  const onWritten = (written) => {
    if (performance.now() - lastTold < 100) return;
    lastTold = performance.now();
    postMessage({ progress: { written } });
  };
  const hasRuntime = (await fetch(runtime, { method: "HEAD" })).ok;
  return simplify(model, { ...options, onProgress, onWritten, runtime: hasRuntime && runtime });
}

onmessage = async ({ data: { call, model, options } }) => {
  try {
    postMessage({ result: await { info, simplify: run }[call](model, options) });
  } catch ({ kind, message }) {
    postMessage({ error: { kind, message } });
  }
};
