// ONNX Runtime, through the functions that onnxruntime-web's WebAssembly module exports. Its JavaScript interface only
// gives promises, which the core cannot wait for. These functions are no stable interface, so package.json pins it.
import { Heap } from "./heap.js";

const FATAL_ONLY = 4;
const ON_CPU = 1;

// The check's inputs are too small to keep more threads busy.
const MOST_THREADS = 16;

// By URL and number. Their threads cannot be ended, so each is made once.
const threadedRuntimes = new Map();

async function start(url, threads) {
  const loader = url
    ? await import(/* webpackIgnore: true */ /* @vite-ignore */ String(url))
    : await import("onnxruntime-web/ort-wasm-simd-threaded.mjs").catch(() => undefined);
  return loader && new Runtime(await loader.default({ numThreads: threads }), threads);
}

// A browser shares memory only within an isolated page, and starts workers only from that page's origin.
export function threadsInBrowser(url) {
  const isOwn = url && globalThis.crossOriginIsolated && new URL(url, import.meta.url).origin === location.origin;
  return isOwn ? navigator.hardwareConcurrency : 1;
}

// Resolves to nothing if the package is not there. A `url` that was given must work.
export async function loadRuntimes(url, checkThreads) {
  // How a sum is split among threads would show in the folded bytes.
  const folding = await start(url, 1);
  const threads = Math.min(checkThreads, MOST_THREADS);
  if (!folding || !(threads > 1)) return folding && { folding, checking: folding };
  const key = `${url} ${threads}`;
  if (!threadedRuntimes.has(key)) threadedRuntimes.set(key, start(url, threads));
  return { folding, checking: await threadedRuntimes.get(key) };
}

// A tensor is {type, dims, bytes}, with a TensorProto.DataType. Names are bytes that end with a zero.
class Runtime {
  #ort;
  #heap;

  constructor(ort, threads) {
    this.#ort = ort;
    this.#heap = new Heap(ort);
    this.#require(ort._OrtInit(threads, FATAL_ONLY) === 0);
  }

  // A file is {size, read(position, into)}. `filesNear(location)` gives pairs of a location and a file.
  open(model, filesNear) {
    const ort = this.#ort;
    const options = ort._OrtCreateSessionOptions(0, false, false, 0, false, 0, 0, FATAL_ONLY, 0, 0);
    try {
      return this.#heap.scoped(() => this.#load(model, filesNear, options));
    } finally {
      ort._OrtReleaseSessionOptions(options);
      ort.unmountExternalData();
    }
  }

  // The runtime's complaints tell which data files it lacks.
  #load(model, filesNear, options) {
    const heap = this.#heap;
    const address = heap.reserve(model.size);
    model.read(0, heap.bytes(address, model.size));
    const complaints = new Set();
    for (;;) {
      const session = this.#ort._OrtCreateSession(address, model.size, options);
      if (session !== 0) return session;
      const complaint = this.#lastError();
      const location = /external data file ""?(.*?)"?", error: (Module.MountedFiles|File not found)/.exec(
        complaint,
      )?.[1];
      if (!location || complaints.has(complaint)) throw new Error(complaint);
      complaints.add(complaint);
      for (const [name, file] of filesNear(location)) this.#mount(name, file);
    }
  }

  // It takes a Uint8Array, of which it asks only for ranges.
  #mount(location, file) {
    const subarray = (start, end) => file.read(start, new Uint8Array(end - start));
    this.#ort.mountExternalData(location, { byteLength: file.size, subarray });
  }

  // Calls `take` for each output with its type, its dims and a function that views so many of its bytes.
  run(session, inputs, take) {
    const ort = this.#ort;
    const heap = this.#heap;
    const tensors = [];
    const names = this.#outputNames(session);
    try {
      heap.scoped(() => {
        for (const { type, dims, bytes } of inputs) {
          const tensor = ort._OrtCreateTensor(
            type,
            heap.put(bytes),
            bytes.length,
            heap.putWords(dims),
            dims.length,
            ON_CPU,
          );
          this.#require(tensor !== 0);
          tensors.push(tensor);
        }
        const given = [heap.putWords(inputs.map(({ name }) => heap.put(name))), heap.putWords(tensors), inputs.length];
        const results = heap.putWords(names.map(() => 0));
        this.#require(ort._OrtRun(session, ...given, heap.putWords(names), names.length, results, 0) === 0);
        const outputs = heap.words(results, names.length);
        for (const output of outputs) tensors.push(output);
        for (const output of outputs) take(...this.#describe(output));
      });
    } finally {
      for (const tensor of tensors) ort._OrtReleaseTensor(tensor);
      for (const name of names) ort._OrtFree(name);
    }
  }

  close(session) {
    this.#ort._OrtReleaseSession(session);
  }

  #outputNames(session) {
    const [inputs, outputs] = this.#ask(2, this.#ort._OrtGetInputOutputCount, session);
    return Array.from({ length: outputs }, (_, index) => {
      const [name, metadata] = this.#ask(2, this.#ort._OrtGetInputOutputMetadata, session, inputs + index);
      if (metadata !== 0) this.#ort._OrtFree(metadata);
      return name;
    });
  }

  #describe(tensor) {
    const [type, data, shape, rank] = this.#ask(4, this.#ort._OrtGetTensorData, tensor);
    const dims = this.#heap.words(shape, rank);
    this.#ort._OrtFree(shape);
    return [type, dims, (size) => this.#heap.bytes(data, size)];
  }

  // Calls a function whose last `count` parameters receive a word each.
  #ask(count, action, ...values) {
    return this.#heap.scoped(() => {
      const slots = Array.from({ length: count }, () => this.#heap.putWords([0]));
      this.#require(action(...values, ...slots) === 0);
      return slots.map((slot) => this.#heap.words(slot, 1)[0]);
    });
  }

  #lastError() {
    const [, message] = this.#ask(2, this.#ort._OrtGetLastError);
    return message !== 0 ? this.#heap.text(message) : "ONNX Runtime failed";
  }

  #require(succeeded) {
    if (!succeeded) throw new Error(this.#lastError());
  }
}
