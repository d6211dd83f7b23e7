// The user's files, as pairs of a path and a File.

const SAMPLES = 8;
const SAMPLE_SIZE = 4096;

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const reader = entry.createReader();
  const files = [];
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length > 0;)
    files.push(...(await Promise.all(batch.map(filesIn))).flat());
  return files;
}

export const chosenFiles = (list) => Array.from(list, (file) => [file.webkitRelativePath || file.name, file]);

// A folder counts as the files in it.
export async function droppedFiles(transfer) {
  const entries = Array.from(transfer.items, (item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return chosenFiles(transfer.files);
  return (await Promise.all(entries.map(filesIn))).flat();
}

// The 32 bits of FNV-1a.
export const hashOf = (bytes) => bytes.reduce((hash, byte) => Math.imul(hash ^ byte, 0x1000193) >>> 0, 0x811c9dc5);

async function sample(file) {
  const step = Math.max(file.size - SAMPLE_SIZE, 0) / (SAMPLES - 1);
  const starts = Array.from({ length: SAMPLES }, (_, index) => Math.round(index * step));
  const parts = await Promise.all(starts.map((start) => file.slice(start, start + SAMPLE_SIZE).arrayBuffer()));
  return parts.map((part) => hashOf(new Uint8Array(part))).join();
}

// Chromium refuses to read a file that has changed, but Firefox reads the new bytes as if they were the old ones.
export class ChangeWatch {
  #samples = new WeakMap();

  // Throws unless each file is as it was when it was first seen.
  async requireUnchanged(files) {
    for (const file of files) {
      const now = await sample(file).catch(() => undefined);
      if (now && !this.#samples.has(file)) this.#samples.set(file, now);
      if (!now || now !== this.#samples.get(file))
        throw new Error(`${file.name} has changed or moved since you added it; add the model's files again`);
    }
  }

  // Differs between files of one name.
  identityOf(file) {
    return [file.size, file.lastModified, this.#samples.get(file)];
  }
}
