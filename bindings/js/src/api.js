// The calls that index.d.ts describes.
import loadInMemory from "../dist/memory.js";
import { Core, Format } from "./core.js";
import { invalidOption } from "./error.js";
import { makeExecutor } from "./executor.js";
import { Folder, readable } from "./folder.js";
import { asksForCheck } from "./options.js";
import { loadRuntimes, threadsInBrowser } from "./runtime.js";

const TRACE_FILE = ".onnxtrim-trace.json";

const isPath = (model) => typeof model === "string" || model instanceof URL;
const nameOf = (model, options) => options.name ?? model?.name ?? "model.onnx";
const extensionOf = (model) => (model?.name?.endsWith(".onnxtxt") ? "onnxtxt" : "onnx");
const namesOfPair = (before, after) => [`before.${extensionOf(before)}`, `after.${extensionOf(after)}`];

// The core cannot wait for a download. So a run starts without the runtime, and starts again if it asks for one.
async function simplifyIn(begin, output, options, runtimesFor) {
  const attempt = async (runtimes, mayRestart) => {
    const { core, paths, folder } = await begin();
    let restarts = false;
    let told = 0;
    // The core asks after every write.
    const shouldCancel = () => {
      if (folder?.bytesWritten > told) options.onWritten?.((told = folder.bytesWritten));
      return restarts || options.shouldCancel?.();
    };
    core.configure({ ...options, shouldCancel });
    if (runtimes || mayRestart) core.setExecutor(makeExecutor(core, runtimes, () => (restarts = true)));
    try {
      const print = core.simplify(paths[0], folder?.pathFor(output) ?? output);
      const html = options.html ? print(Format.HTML) : undefined;
      return { folder, report: JSON.parse(print(Format.JSON)), text: print(Format.TEXT), html };
    } catch (error) {
      if (!restarts) throw error;
    }
  };
  if (options.runtime === false) return attempt(undefined, false);
  const result = asksForCheck(options) ? undefined : await attempt(undefined, true);
  return result ?? attempt(await runtimesFor(options), false);
}

// `compile` gives the WebAssembly.Module. `disk`, in Node.js, has the loader for real files, their `pathOf()`,
// and the number of `cores`.
export function makeApi(compile, disk) {
  let compiling;
  const start = async (load) => {
    compiling ??= compile().catch((error) => {
      compiling = undefined;
      throw error;
    });
    return Core.start(load, await compiling);
  };

  function runtimesFor(options) {
    const { runtime, checkThreads = disk?.cores ?? threadsInBrowser(runtime) } = options;
    return loadRuntimes(runtime, asksForCheck(options) ? checkThreads : 1);
  }

  // These two give a function that starts a core, and tells the paths at which it finds the models.
  async function inMemory(models, names, { files = {}, onOpen }) {
    const given = [...names.map((name, index) => [name, models[index]]), ...Object.entries(files)];
    const inputs = await Promise.all(given.map(async ([name, data]) => [name, await readable(name, data)]));
    return async () => {
      const core = await start(loadInMemory);
      const events = { onOpen, onFailure: (error) => core.fail(error) };
      return { core, paths: names, folder: new Folder(core.module.FS, inputs, models[0] instanceof Blob, events) };
    };
  }

  function onDisk(models) {
    if (!disk) throw invalidOption("only Node.js has paths; pass the model's bytes or a Blob");
    if (!models.every(isPath)) throw invalidOption("either all models are paths, or none");
    return async () => ({ core: await start(await disk.loader()), paths: models.map(disk.pathOf) });
  }

  async function lookAt(models, names, options, look) {
    const begin = models.some(isPath) ? onDisk(models) : await inMemory(models, names, options);
    const { core, paths } = await begin();
    core.configure(options);
    return look(core, paths);
  }

  return {
    async simplify(model, options = {}) {
      if (isPath(model)) throw invalidOption("simplify takes a model's bytes or a Blob; simplifyFile takes paths");
      const { outputName = "simplified.onnx" } = options;
      if (outputName.includes("/")) throw invalidOption("outputName is the name of a file, without a folder");
      const begin = await inMemory([model], [nameOf(model, options)], options);
      const profile = options.profile && TRACE_FILE;
      const { folder, ...outcome } = await simplifyIn(begin, outputName, { ...options, profile }, runtimesFor);
      const written = Object.fromEntries(await folder.written());
      const { [outputName]: result, [TRACE_FILE]: trace, ...files } = written;
      return { model: result, files, ...outcome, trace: trace && (await new Blob([trace]).text()) };
    },

    async simplifyFile(input, output, options = {}) {
      if (![input, output].every(isPath)) throw invalidOption("simplifyFile takes two paths");
      const { folder, ...outcome } = await simplifyIn(onDisk([input]), disk.pathOf(output), options, runtimesFor);
      return outcome;
    },

    info: async (model, options = {}) =>
      lookAt([model], [nameOf(model, options)], options, (core, [path]) => core.info(path, options.html)),

    diff: async (before, after, options = {}) =>
      lookAt([before, after], namesOfPair(before, after), options, (core, paths) => core.diff(...paths)),

    async check(original, other, options = {}) {
      const runtimes = options.runtime === false ? undefined : await runtimesFor({ ...options, check: true });
      return lookAt([original, other], namesOfPair(original, other), options, (core, paths) => {
        if (runtimes) core.setExecutor(makeExecutor(core, runtimes));
        return core.check(...paths);
      });
    },

    listRules: async () => (await start(loadInMemory)).listRules(),
    versions: async () => ({ onnxtrim: (await start(loadInMemory)).version() }),
  };
}
