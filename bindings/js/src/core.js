// The C interface, onnxtrim.h. An instance serves one call and is then dropped whole, so nothing needs freeing,
// a large model's memory goes back to the system, and a crash cannot harm the next call.
import { OnnxtrimError, invalidOption } from "./error.js";
import { Heap } from "./heap.js";
import { flagsOf } from "./options.js";

// By onnxtrim_status.
const KINDS = ["", "invalidModel", "invalidOption", "io", "cancelled", "callbackFailed", "outOfMemory", "internal"];

const MISSING_FILE = /cannot read the data file '(?:\.\/)?(.*)': (?:No such file or directory|Not a directory)$/;

export const Format = { TEXT: 0, JSON: 1, HTML: 3 };

export class Core {
  #options;
  #thrown = []; // By the caller's callbacks. An exception must not cross the core, so it cancels the call instead.

  static async start(load, wasm) {
    const module = await new Promise((resolve, reject) => {
      const instantiateWasm = (imports, done) => {
        WebAssembly.instantiate(wasm, imports).then(done).catch(reject);
        return {};
      };
      load({ instantiateWasm }).then(resolve, reject);
    });
    return new Core(module);
  }

  constructor(module) {
    this.module = module;
    this.heap = new Heap(module);
    this.#options = module._onnxtrim_options_new();
  }

  configure(options) {
    const { module, heap } = this;
    const { check = 0, onCheckProgress, onProgress, rewriter, shouldCancel } = options;
    if (!options.flags) module._onnxtrim_options_use_javascript_names(this.#options);
    for (const [flag, values] of flagsOf(options)) {
      const list = heap.putWords(values.map((value) => heap.putText(value)));
      this.#call(module._onnxtrim_options_set, this.#options, heap.putText(flag), list, values.length);
    }
    if (check !== (check | 0)) throw invalidOption(`check takes a number of runs, not ${check}`);
    module._onnxtrim_options_set_check_runs(this.#options, check);

    const tell = (_, stage) => onProgress?.(heap.text(stage));
    module._onnxtrim_options_set_progress(this.#options, this.#callback("vii", tell), 0);
    const tellStep = (_, step, done, total) => onCheckProgress?.({ step: heap.text(step), done, total });
    module._onnxtrim_options_set_check_progress(this.#options, this.#callback("viiii", tellStep), 0);
    const ask = () => this.#thrown.length > 0 || Boolean(shouldCancel?.());
    module._onnxtrim_options_set_should_cancel(this.#options, this.#callback("ii", ask), 0);
    if (!rewriter) return;
    const rewrite = (_, model, size, reply) => {
      const next = rewriter(heap.bytes(model, size).slice());
      if (next === undefined || next === null) return;
      if (!(next instanceof Uint8Array)) throw invalidOption("a rewriter returns a Uint8Array or nothing");
      heap.scoped(() => module._onnxtrim_reply_model(reply, heap.put(next), next.length));
    };
    module._onnxtrim_options_set_rewriter(this.#options, this.#callback("viiii", rewrite), 0);
  }

  // Ends the call with this error, whatever the core makes of it.
  fail(error) {
    this.#thrown.push(error);
  }

  // Takes the address of an onnxtrim_executor.
  setExecutor(table) {
    this.module._onnxtrim_options_set_executor(this.#options, table, 0);
  }

  // Returns the report, as a function of a Format.
  simplify(input, output) {
    const { module, heap } = this;
    const report = this.#result(
      module._onnxtrim_simplify_to_file,
      this.#model(input),
      heap.putText(output),
      this.#options,
    );
    return (format) => this.#text(module._onnxtrim_report_format, report, format);
  }

  info(path, withPage) {
    const print = (format) => this.#text(this.module._onnxtrim_info, this.#model(path), this.#options, format);
    return { ...JSON.parse(print(Format.JSON)), ...(withPage && { html: print(Format.HTML) }) };
  }

  check(original, other) {
    const { module } = this;
    const report = this.#result(module._onnxtrim_check, this.#model(original), this.#model(other), this.#options);
    const print = (format) => this.#text(module._onnxtrim_report_format, report, format);
    return { report: JSON.parse(print(Format.JSON)), text: print(Format.TEXT) };
  }

  diff(before, after) {
    const models = [this.#model(before), this.#model(after)];
    return JSON.parse(this.#text(this.module._onnxtrim_diff, ...models, this.#options, Format.JSON));
  }

  listRules() {
    return JSON.parse(this.#text(this.module._onnxtrim_list_rules, Format.JSON));
  }

  version() {
    return this.heap.text(this.module._onnxtrim_version());
  }

  #model(path) {
    return this.heap.putWords([this.heap.putText(path), 0, 0, 0]);
  }

  #callback(signature, act) {
    return this.module.addFunction((...values) => {
      try {
        return act(...values);
      } catch (error) {
        return this.#thrown.push(error);
      }
    }, signature);
  }

  #call(action, ...values) {
    const error = this.heap.putWords([0]);
    let status;
    try {
      status = action(...values, error);
    } catch (cause) {
      if (this.#thrown.length > 0) throw this.#thrown[0];
      throw new OnnxtrimError("internal", `the WebAssembly module stopped: ${cause.message}`, { cause });
    }
    if (this.#thrown.length > 0) throw this.#thrown[0];
    if (status === 0) return;
    const failure = new OnnxtrimError(KINDS[status], this.#contents(this.heap.words(error, 1)[0]));
    const [, missingFile] = MISSING_FILE.exec(failure.message) ?? [];
    throw Object.assign(failure, missingFile && { missingFile });
  }

  #result(action, ...values) {
    const result = this.heap.putWords([0]);
    this.#call(action, ...values, result);
    return this.heap.words(result, 1)[0];
  }

  #text(action, ...values) {
    return this.#contents(this.#result(action, ...values));
  }

  #contents(buffer) {
    const { module, heap } = this;
    return new TextDecoder().decode(
      heap.bytes(module._onnxtrim_buffer_data(buffer), module._onnxtrim_buffer_size(buffer)),
    );
  }
}
