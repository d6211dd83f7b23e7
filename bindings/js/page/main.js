// From files to a result. A result stays only for as long as it matches the files and settings above it.
import { ChangeWatch, chosenFiles, droppedFiles } from "./disk.js";
import { byId, counted, formatSize } from "./dom.js";
import { exampleFile } from "./example.js";
import { showFiles } from "./files.js";
import { readModel, simplifyModel } from "./job.js";
import { clearResult, showResult } from "./result.js";
import { Selection } from "./selection.js";
import { Settings } from "./settings.js";

const STAGES = {
  Reading: "Reading the model",
  Rewriting: "Rewriting",
  Checking: "Checking",
  Writing: "Writing the result",
};

const settings = new Settings();
const watch = new ChangeWatch();
let selection = new Selection();
let receiving = Promise.resolve();
let reading = new AbortController();
let running = new AbortController();

const say = (id, text) => (byId(id).textContent = text);
const filesOf = ({ model, data, used }) => [model, ...used.map((location) => data.get(location))];
const isBusy = () => !byId("cancel").hidden;

function explain({ kind, message }) {
  if (kind === "outOfMemory") return "this model is too large for the browser. Use the onnxtrim command instead.";
  return message.replace(/\.?$/, ".");
}

function setBusy(busy) {
  byId("settings").disabled = byId("simplify").ariaDisabled = busy;
  byId("cancel").hidden = byId("progress").hidden = !busy;
}

function startOver() {
  running.abort();
  running = new AbortController();
  setBusy(false);
  clearResult();
  for (const id of ["run-alert", "status"]) say(id, "");
  return running.signal;
}

function readSettings() {
  const identity = filesOf(selection).map((file) => watch.identityOf(file));
  return settings.read(selection.used.length > 0, identity);
}

function hold(next) {
  selection = next;
  showFiles(selection, change);
}

// Finds out which data files the model reads, or lacks.
async function examine(wanted, signal) {
  const { info, used, missing } = await readModel(wanted.model, Object.fromEntries(wanted.data), signal);
  const found = wanted.with({ used, missing });
  const another = missing && found.lookingFor(missing);
  if (another) return examine(another, signal);
  await watch.requireUnchanged(filesOf(found));
  return { found, info };
}

// Files that cannot be read leave everything as it was.
async function open(wanted) {
  reading.abort();
  const { signal } = (reading = new AbortController());
  say("file-alert", "");
  say("file-status", wanted.model ? `Reading ${wanted.model.name}…` : "");
  try {
    const { found = wanted, info } = wanted.model ? await examine(wanted, signal) : {};
    signal.throwIfAborted();
    startOver();
    const taken = new Set(found.data.values());
    hold(found.with({ spare: new Map([...selection.spare].filter(([, file]) => !taken.has(file))) }));
    byId("setup").hidden = true;
    if (info) {
      settings.show(found.model, info);
      readSettings();
      byId("model-name").focus();
    }
    say("file-status", found.missing ? `${found.model.name} needs its data file ${found.missing}.` : "");
    return Boolean(info);
  } catch (error) {
    if (signal.aborted) return false;
    hold(selection);
    say("file-status", "");
    say("file-alert", `Not opened: ${explain(error)}`);
  }
}

function change(edit) {
  const next = edit(selection);
  const keepsModel = next.arrived === selection.arrived && next.data === selection.data;
  if (!keepsModel) return open(next);
  hold(next);
  say("file-status", "");
}

function take(files) {
  const next = selection.receiving(files);
  if (next) return open(next);
  hold(selection.withSpare(files));
  const { model, missing } = selection;
  const these = files.length === 1 ? files[0][0] : counted(files.length, "file");
  const why = missing ? `${model.name} needs ${missing}.` : model ? "The model stays as it was." : "Add the model.";
  say("file-alert", "");
  say("file-status", files.length > 0 ? `Set aside: ${these}. ${why}` : "That holds no files.");
}

// A data file that follows its model at once must not be offered to the model before.
function receive(files) {
  receiving = receiving
    .then(async () => take(await files))
    .catch((error) => say("file-alert", `Not opened: ${explain(error)}`));
}

function showProgress({ stage, step, done, total, written }) {
  if (total > 0) byId("progress").value = done / total;
  else byId("progress").removeAttribute("value");
  if (stage) say("status", `${STAGES[stage] ?? stage}…`);
  else if (step) say("status", `${step}${total > 1 ? ` (${done + 1} of ${total})` : ""}…`);
  else say("status", `${STAGES.Writing} (${formatSize(written)})…`);
}

async function simplify() {
  if (isBusy()) return;
  const { flags, outputName } = readSettings();
  const options = { flags, outputName, files: selection.filesFor(flags) };
  const files = filesOf(selection);
  const signal = startOver();
  const started = performance.now();
  byId("simplify").focus();
  setBusy(true);
  showProgress({ stage: "Starting" });
  try {
    await watch.requireUnchanged(files);
    const result = await simplifyModel(files[0], options, signal, showProgress);
    await watch.requireUnchanged(files);
    signal.throwIfAborted();
    setBusy(false);
    say("status", `Done in ${((performance.now() - started) / 1000).toFixed(1)} s.`);
    showResult(result, files[0].name.endsWith(".onnxtxt"));
  } catch (error) {
    if (signal.aborted) return;
    startOver();
    say("run-alert", `No result: ${explain(error)}`);
  }
}

function cancel() {
  startOver();
  say("status", "Cancelled.");
  byId("simplify").focus();
}

async function tryExample() {
  const file = exampleFile();
  if (!(await open(selection.withModel(file.name, [[file.name, file]])))) return;
  byId("setup").reset();
  byId("check").checked = true;
  simplify();
}

for (const kind of ["files", "folder"]) {
  const picker = byId(`${kind}-picker`);
  byId(`choose-${kind}`).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    if (picker.files.length > 0) receive(chosenFiles(picker.files));
    picker.value = "";
  });
}
byId("example").addEventListener("click", tryExample);
byId("setup").addEventListener("submit", (event) => {
  event.preventDefault();
  simplify();
});
byId("setup").addEventListener("input", () => {
  startOver();
  readSettings();
});
byId("copy").addEventListener("click", async () => {
  getSelection().selectAllChildren(byId("command"));
  await navigator.clipboard.writeText(byId("command").textContent);
  say("copy", "Copied");
});
byId("cancel").addEventListener("click", cancel);
addEventListener("keydown", ({ key }) => key === "Escape" && isBusy() && cancel());

// A file that misses the box would otherwise replace the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") receive(droppedFiles(event.dataTransfer));
  });
}
