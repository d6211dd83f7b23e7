// The folder that a call without paths works in. Its files stay outside the module's 4 GiB: inputs are read where they
// lie, and outputs are lists of pieces, which never move as they grow.
import { OnnxtrimError, invalidOption, outOfMemory } from "./error.js";

const ROOT = "/onnxtrim";
const APART = ".result";
const SMALLEST_READ = 2 ** 14;
const LARGEST_READ = 2 ** 23;
const BLOB_SIZE = 2 ** 25;
const EIO = 29; // As WASI numbers it.

// Only a browser's workers can read a Blob without waiting.
const readsBlobs = typeof FileReaderSync === "function";

class Contents {
  size = 0;
  #pieces = []; // Each is {start, data}, with a Uint8Array or a Blob.
  #window = { start: 0, data: new Uint8Array() }; // The last read from a Blob.

  append(data) {
    this.#pieces.push({ start: this.size, data });
    this.size += data.size ?? data.length;
  }

  // Hands what has piled up to the browser, which may keep it on disk.
  spill() {
    const first = this.#pieces.findLastIndex(({ data }) => data instanceof Blob) + 1;
    const start = this.#pieces[first]?.start ?? this.size;
    if (this.size - start < BLOB_SIZE) return;
    const data = new Blob(this.#pieces.splice(first).map((piece) => piece.data));
    this.#pieces.push({ start, data });
  }

  // At least one byte, unless the file ends here.
  bytesFrom(position, wanted) {
    if (position >= this.size) return new Uint8Array();
    let piece = this.#pieceAt(position);
    if (piece.data instanceof Blob) piece = this.#windowAt(position, wanted, piece);
    return piece.data.subarray(position - piece.start, position - piece.start + wanted);
  }

  #pieceAt(position) {
    let low = 0;
    for (let high = this.#pieces.length; high - low > 1;) {
      const middle = (low + high) >>> 1;
      if (this.#pieces[middle].start <= position) low = middle;
      else high = middle;
    }
    return this.#pieces[low];
  }

  // Each read of a Blob is a round trip to another process, so reads that follow each other grow.
  #windowAt(position, wanted, { start, data }) {
    const end = this.#window.start + this.#window.data.length;
    if (position >= this.#window.start && position < end) return this.#window;
    const ahead = position === end ? 2 * this.#window.data.length : 0;
    const length = Math.min(Math.max(wanted, ahead, SMALLEST_READ), LARGEST_READ);
    const read = new FileReaderSync().readAsArrayBuffer(data.slice(position - start, position - start + length));
    if (read.byteLength < Math.min(length, start + data.size - position)) throw new Error("the file has shrunk");
    return (this.#window = { start: position, data: new Uint8Array(read) });
  }

  toBytes() {
    const whole = allocate(() => new Uint8Array(this.size));
    for (const { start, data } of this.#pieces.splice(0)) whole.set(data, start);
    return whole;
  }

  async toBlob() {
    const whole = new Blob(this.#pieces.splice(0).map(({ data }) => data));
    // A browser that has no room for a Blob says so only when it is read.
    await whole
      .slice(-1)
      .arrayBuffer()
      .catch((cause) => Promise.reject(outOfMemory(cause)));
    return whole;
  }
}

function allocate(make) {
  try {
    return make();
  } catch (cause) {
    throw outOfMemory(cause);
  }
}

function unreadable(name, cause) {
  return new OnnxtrimError("io", `cannot read ${JSON.stringify(name)}: it has changed or moved`, { cause });
}

// What a Folder can add.
export async function readable(name, data) {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  if (!(data instanceof Blob)) throw invalidOption(`${JSON.stringify(name)} is no Uint8Array, ArrayBuffer or Blob`);
  if (readsBlobs) return data;
  return new Uint8Array(await data.arrayBuffer().catch((cause) => Promise.reject(unreadable(name, cause))));
}

export class Folder {
  bytesWritten = 0; // To the result, not to the check's temporary files.
  #fs;
  #givesBlobs;
  #contents = new WeakMap(); // By node.
  #inputs = new WeakMap(); // The names of the nodes that were given.
  #events;

  // `inputs` are pairs of a name and what readable() gave. `events` has `onFailure`, and may have `onOpen`.
  constructor(fs, inputs, givesBlobs, events) {
    this.#events = events;
    this.#fs = fs;
    this.#givesBlobs = givesBlobs;
    this.#adopt(fs.lookupPath("/tmp").node, true);
    this.#adopt(fs.mkdir(ROOT), false);
    fs.chdir(ROOT);
    fs.mkdir(APART);
    for (const [name, data] of inputs) this.#add(name, data);
  }

  // Where to write a result so that it stands alone. Over an input, it would leave weights in the input's data.
  pathFor(name) {
    const isTaken = this.#fs.readdir(ROOT).some((other) => other === name || other === `${name}.data`);
    return isTaken ? `${APART}/${name}` : name;
  }

  // Pairs of a name and contents.
  async written() {
    const nodesIn = (folder) => this.#fs.readdir(folder).map((name) => this.#fs.lookupPath(`${folder}/${name}`).node);
    const nodes = [ROOT, APART].flatMap(nodesIn);
    const files = nodes.filter((node) => this.#contents.has(node) && !this.#inputs.has(node));
    const take = (contents) => (this.#givesBlobs ? contents.toBlob() : contents.toBytes());
    return Promise.all(files.map(async (node) => [node.name, await take(this.#contents.get(node))]));
  }

  #add(name, data) {
    let node;
    try {
      this.#fs.mkdirTree(`${ROOT}/${name.slice(0, name.lastIndexOf("/") + 1)}`);
      node = this.#fs.create(`${ROOT}/${name}`);
    } catch {
      throw invalidOption(`${JSON.stringify(name)} is no file name, or is given twice`);
    }
    if (!this.#contents.has(node)) throw invalidOption(`${JSON.stringify(name)} is outside the model's folder`);
    this.#contents.get(node).append(data);
    this.#inputs.set(node, name);
  }

  // An exception must not cross the core, which is only told that the operation failed.
  #guarded(operation) {
    return (...values) => {
      try {
        return operation(...values);
      } catch (error) {
        this.#events.onFailure(error);
        throw new this.#fs.ErrnoError(EIO);
      }
    };
  }

  // Takes over a node of Emscripten's file system in memory, and all that is created below it.
  #adopt(node, isTemporary) {
    const inherited = node.node_ops;
    if (this.#fs.isDir(node.mode)) {
      node.node_ops = { ...inherited, mknod: (...values) => this.#adopt(inherited.mknod(...values), isTemporary) };
      return node;
    }
    const contents = new Contents();
    this.#contents.set(node, contents);
    node.node_ops = { ...inherited, getattr: () => ({ ...inherited.getattr(node), size: contents.size }) };
    node.stream_ops = {
      llseek: (stream, offset, whence) => offset + [0, stream.position, contents.size][whence],
      open: this.#guarded(() => this.#inputs.has(node) && this.#events.onOpen?.(this.#inputs.get(node))),
      read: this.#guarded((_, memory, at, length, position) => {
        try {
          const bytes = contents.bytesFrom(position, length);
          new Uint8Array(memory.buffer, memory.byteOffset + at, length).set(bytes);
          return bytes.length;
        } catch (cause) {
          throw this.#inputs.has(node) ? unreadable(this.#inputs.get(node), cause) : outOfMemory(cause);
        }
      }),
      // The core writes each file once, from its start to its end.
      write: this.#guarded((_, memory, at, length) => {
        contents.append(allocate(() => new Uint8Array(memory.buffer, memory.byteOffset + at, length).slice()));
        if (this.#givesBlobs && readsBlobs) contents.spill();
        if (!isTemporary) this.bytesWritten += length;
        return length;
      }),
    };
    return node;
  }
}
