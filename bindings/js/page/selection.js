// Which of the user's files is the model, and which lie beside it. Files come as pairs of a path and a File.

const isModel = ([path]) => /\.(onnx|onnxtxt)$/i.test(path);
const looksLikeData = ([path]) => /[._]data(_\d+)?$/i.test(path);

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const reader = entry.createReader();
  const files = [];
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length > 0;)
    files.push(...(await Promise.all(batch.map(filesIn))).flat());
  return files;
}

export const chosenFiles = (list) => Array.from(list, (file) => [file.name, file]);

// A folder counts as the files in it.
export async function droppedFiles(transfer) {
  const entries = Array.from(transfer.items, (item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return chosenFiles(transfer.files);
  return (await Promise.all(entries.map(filesIn))).flat();
}

// A selection is {model, files, lacksData}. A model and its data may arrive one after the other, in either order.
export function select(earlier, arrived) {
  let models = arrived.filter(isModel);
  if (models.length > 1) throw new Error(`these are ${models.length} models; choose one, with its data files`);
  // A file of another name may be a model too, and if it is not, the core says what it is.
  if (models.length === 0 && arrived.length === 1 && !earlier.lacksData && !looksLikeData(arrived[0])) models = arrived;
  if (models.length === 0) {
    const kept = earlier.model && !earlier.lacksData ? {} : earlier;
    return { model: kept.model, files: { ...kept.files, ...Object.fromEntries(arrived) } };
  }
  const [[path, model]] = models;
  const folder = path.slice(0, path.lastIndexOf("/") + 1);
  const beside = arrived
    .filter(([other]) => other !== path && other.startsWith(folder))
    .map(([other, file]) => [other.slice(folder.length), file]);
  return { model, files: { ...(earlier.model ? {} : earlier.files), ...Object.fromEntries(beside) } };
}
