// Each call gets a worker of its own. Ending it cancels the call at once and frees its memory.

function start(script, signal, { resolve, reject }, onProgress) {
  signal.throwIfAborted();
  const worker = new Worker(new URL(script, import.meta.url), { type: "module" });
  signal.addEventListener("abort", () => {
    worker.terminate();
    reject(signal.reason);
  });
  worker.onerror = () => reject(new Error("onnxtrim could not be loaded; is the page's server still running?"));
  worker.onmessage = ({ data: { progress, result, error } }) => {
    if (progress) onProgress(progress);
    else if (error) reject(error);
    else resolve(result);
  };
  return worker;
}

// Resolves to {info, used} or to {missing, used}, with the locations of data files.
export function readModel(model, files, signal) {
  const outcome = Promise.withResolvers();
  const worker = start("worker.js", signal, outcome);
  worker.postMessage({ call: "read", model, options: { files, flags: [] } });
  return outcome.promise.finally(() => worker.terminate());
}

// The result's files come as URLs. They last, and take up storage, until `signal` aborts.
export function simplifyModel(model, options, signal, onProgress) {
  const outcome = Promise.withResolvers();
  const { port1, port2 } = new MessageChannel();
  start("keeper.js", signal, outcome).postMessage(port1, [port1]);
  const worker = start("worker.js", signal, outcome, onProgress);
  worker.postMessage({ call: "run", model, options, keeper: port2 }, [port2]);
  return outcome.promise.finally(() => worker.terminate());
}
