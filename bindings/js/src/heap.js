import { invalidOption, outOfMemory } from "./error.js";

// The memory of an Emscripten module. A view lasts only until the module next allocates.
// WebAssembly hands out addresses above 2 GiB as negative numbers, hence `>>> 0`.
export class Heap {
  #module;
  #blocks = [];

  constructor(module) {
    this.#module = module;
  }

  // Frees what `work` has put here.
  scoped(work) {
    const kept = this.#blocks.length;
    try {
      return work();
    } finally {
      for (const block of this.#blocks.splice(kept)) this.#module._free(block);
    }
  }

  reserve(size) {
    const block = size < 2 ** 32 ? this.#module._malloc(Math.max(size, 1)) >>> 0 : 0;
    if (block === 0) throw outOfMemory();
    this.#blocks.push(block);
    return block;
  }

  put(view) {
    const block = this.reserve(view.byteLength);
    this.bytes(block, view.byteLength).set(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
    return block;
  }

  putWords(words) {
    return this.put(Uint32Array.from(words));
  }

  putText(text) {
    if (text.includes("\0")) throw invalidOption(`${JSON.stringify(text)} holds a zero byte`);
    return this.put(new TextEncoder().encode(`${text}\0`));
  }

  view(Type, address, count) {
    return new Type(this.#module.HEAPU8.buffer, address >>> 0, count >>> 0);
  }

  bytes(address, count) {
    return this.view(Uint8Array, address, count);
  }

  words(address, count) {
    return [...this.view(Uint32Array, address, count)];
  }

  // With the zero that ends them.
  textBytes(address) {
    const all = this.#module.HEAPU8;
    return all.slice(address >>> 0, all.indexOf(0, address >>> 0) + 1);
  }

  text(address) {
    return new TextDecoder().decode(this.textBytes(address).subarray(0, -1));
  }
}
