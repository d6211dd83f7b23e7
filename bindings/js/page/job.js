// Each call gets a worker of its own. Ending it cancels the call at once and frees its memory.
export function runInWorker(call, model, options, signal, onProgress) {
  const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject({ kind: "cancelled" }));
    worker.onerror = () => reject({ message: "onnxtrim could not be loaded; is the page's server still running?" });
    worker.onmessage = ({ data: { progress, result, error } }) => {
      if (progress) onProgress(progress);
      else if (error) reject(error);
      else resolve(result);
    };
    worker.postMessage({ call, model, options });
  }).finally(() => worker.terminate());
}
