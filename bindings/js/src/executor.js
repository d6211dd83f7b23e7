// The callbacks of onnxtrim_executor.h, over the two runtimes of loadRuntimes().

// TensorProto.DataType, DLPack's type code, and bits.
// prettier-ignore
const TYPES = [
  [1, 2, 32], [2, 1, 8], [3, 0, 8], [4, 1, 16], [5, 0, 16], [6, 0, 32], [7, 0, 64],
  [9, 6, 8], [10, 2, 16], [11, 2, 64], [12, 1, 32], [13, 1, 64], [16, 4, 16],
].map(([type, code, bits]) => ({ type, dtype: code | (bits << 8) | (1 << 16), width: bits / 8 }));

// A DLTensor in words of 32 bits: data, device (2), ndim, dtype, shape, strides, padding, byte_offset (2).
const TENSOR_WORDS = 10;
const CPU = 1;

function findType(key, value) {
  const entry = TYPES.find((known) => known[key] === value);
  if (!entry) throw new Error("only tensors of real numbers and booleans pass to and from onnxruntime-web");
  return entry;
}

const countOf = (dims) => dims.reduce((count, dim) => count * dim, 1);

function readTensor(heap, address) {
  const [data, , , rank, dtype, shape] = heap.words(address, TENSOR_WORDS);
  const { type, width } = findType("dtype", dtype);
  const dims = Array.from(heap.view(BigInt64Array, shape, rank), Number);
  return { type, dims, bytes: heap.bytes(data, countOf(dims) * width) };
}

function putTensor(heap, type, dims, view) {
  const { dtype, width } = findType("type", type);
  const data = heap.put(view(countOf(dims) * width));
  return heap.putWords([data, CPU, 0, dims.length, dtype, heap.put(BigInt64Array.from(dims, BigInt)), 0, 0, 0, 0]);
}

function fileAt(fs, path) {
  return {
    get size() {
      return fs.stat(path).size;
    },
    read(position, into) {
      const stream = fs.open(path, "r");
      try {
        for (let done = 0; done < into.length;) {
          const length = Math.min(into.length - done, 2 ** 24);
          // Emscripten takes a buffer to be a whole memory.
          const count = fs.read(stream, new Uint8Array(into.buffer), into.byteOffset + done, length, position + done);
          if (count === 0) throw new Error(`'${path}' ends early`);
          done += count;
        }
        return into;
      } finally {
        fs.close(stream);
      }
    },
  };
}

const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);

function openModel({ module: { FS: fs }, heap }, runtime, [pathText, bytes, size, dataFolder]) {
  // A model may have a file for each weight, and asking for them one by one would load it as many times.
  const filesIn = (folder) => (location) =>
    fs
      .readdir(`${folder}${folderOf(location)}.`)
      .map((name) => folderOf(location) + name)
      .map((near) => [near, fileAt(fs, folder + near)]);
  if (pathText === 0) {
    const inMemory = { size, read: (_, into) => into.set(heap.bytes(bytes, size)) };
    return runtime.open(inMemory, dataFolder === 0 ? () => [] : filesIn(`${heap.text(dataFolder)}/`));
  }
  const path = heap.text(pathText);
  return runtime.open(fileAt(fs, path), filesIn(folderOf(path)));
}

// Returns the address of an onnxtrim_executor. Without runtimes, `onMissed` is told when the core asks for one.
export function makeExecutor(core, runtimes, onMissed) {
  const { module, heap } = core;
  const sessions = [undefined]; // The core knows each by its place, which is never 0.
  const replying = (reply, work) => {
    try {
      return work();
    } catch (error) {
      heap.scoped(() => module._onnxtrim_reply_failure(reply, heap.putText(error.message ?? "ONNX Runtime failed")));
      return 0;
    }
  };
  const isAvailable = () => {
    if (!runtimes) onMissed();
    return Boolean(runtimes);
  };
  const open = (_, address, reply) =>
    replying(reply, () => {
      const model = heap.words(address, 4);
      const [path, , , dataFolder] = model;
      const runtime = path !== 0 || dataFolder !== 0 ? runtimes.checking : runtimes.folding;
      return sessions.push({ runtime, session: openModel(core, runtime, model) }) - 1;
    });
  const close = (place) => sessions[place].runtime.close(sessions[place].session);
  const run = (place, names, tensors, count, reply) =>
    replying(reply, () => {
      const { runtime, session } = sessions[place];
      const inputs = heap.words(names, count).map((name, index) => ({
        name: heap.textBytes(name),
        ...readTensor(heap, tensors + 4 * TENSOR_WORDS * index),
      }));
      runtime.run(session, inputs, (...output) =>
        heap.scoped(() => module._onnxtrim_reply_output(reply, putTensor(heap, ...output), 1)),
      );
    });
  return heap.putWords([
    module.addFunction(isAvailable, "ii"),
    module.addFunction(open, "iiii"),
    module.addFunction(run, "viiiii"),
    module.addFunction(close, "vi"),
  ]);
}
