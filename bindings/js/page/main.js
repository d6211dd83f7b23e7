// From files to a result. Whatever the user starts cancels what was running.
import { byId, counted, formatSize, nodeCount } from "./dom.js";
import { plainRow, showInputs } from "./inputs.js";
import { runInWorker } from "./job.js";
import { clearResult, showResult } from "./result.js";
import { chosenFiles, droppedFiles, select } from "./selection.js";

const CHECK_RUNS = 3;
const STAGES = {
  Reading: "Reading the model",
  Rewriting: "Rewriting",
  Checking: "Running both models",
  Writing: "Writing the result",
};

let selection = {};
let pinnedShapes = () => ({});
let running = new AbortController();

function startOver() {
  running.abort();
  running = new AbortController();
  setBusy(false);
  clearResult();
  for (const id of ["file-alert", "run-alert", "status"]) byId(id).textContent = "";
  return running.signal;
}

function setBusy(busy) {
  byId("settings").disabled = byId("simplify").hidden = busy;
  byId("cancel").hidden = byId("progress").hidden = !busy;
  byId("progress").removeAttribute("value");
}

function explain({ kind, message }) {
  if (kind === "outOfMemory") return "This model is too large for the browser. Use the onnxtrim command instead.";
  return `Error: ${message}`;
}

function showModel(name, info) {
  const opset = info.opsets["ai.onnx"];
  const facts = [formatSize(info.size), counted(nodeCount(info), "node"), counted(info.parameters, "parameter")];
  byId("model-name").textContent = name;
  byId("model-facts").textContent = [...facts, ...(opset ? [`opset ${opset}`] : [])].join(" · ");
  byId("progress").max = info.size;
  pinnedShapes = showInputs(byId("inputs"), info.inputs);
  byId("pin-hint").hidden = !byId("inputs").querySelector("input");
  byId("output-count").textContent = counted(info.outputs.length, "output");
  byId("outputs").replaceChildren(...info.outputs.map(plainRow));
  byId("setup").hidden = false;
  byId("model-name").focus();
}

async function open(arriving) {
  const signal = startOver();
  const invite = (text) => (byId("drop-title").textContent = text);
  byId("setup").hidden = true;
  try {
    const arrived = await arriving;
    if (signal.aborted) return;
    selection = select(selection, arrived);
    const { model, files } = selection;
    if (!model) return invite("Now add the model that this data belongs to");
    invite(`Reading ${model.name}…`);
    showModel(model.name, await runInWorker("info", model, { files }, signal));
    invite("Drop another model here");
  } catch (error) {
    if (signal.aborted) return;
    selection.lacksData = error.kind === "io";
    invite(selection.lacksData ? `Add the data of ${selection.model.name}, or its whole folder` : "Drop a model here");
    byId("file-alert").textContent = explain(error);
  }
}

// The result is about as large as the original.
function showProgress({ stage, written }) {
  if (stage) byId("status").textContent = `${STAGES[stage] ?? stage}…`;
  else byId("progress").value = written;
}

async function simplify() {
  const { model, files } = selection;
  const boxes = [...byId("setup").querySelectorAll(":checked")];
  const chosen = Object.fromEntries(boxes.map((box) => [box.name, box.name === "check" ? CHECK_RUNS : true]));
  // A browser renames a download that has other characters, and the model would then miss its data file.
  const stem = model.name.replace(/\.(onnx|onnxtxt)$/i, "").replace(/^\.|[^\p{L}\p{N}._-]+/gu, "_");
  const outputName = `${stem}.simplified.onnx`;
  const options = { ...chosen, files, outputName, overwriteInputShape: pinnedShapes(), html: true };

  const signal = startOver();
  const say = (text) => (byId("status").textContent = text);
  const started = performance.now();
  setBusy(true);
  say("Starting…");
  byId("cancel").focus();
  try {
    const result = await runInWorker("simplify", model, options, signal, showProgress);
    setBusy(false);
    say(`Done in ${((performance.now() - started) / 1000).toFixed(1)} s.`);
    showResult(outputName, result);
  } catch (error) {
    if (signal.aborted) return;
    startOver();
    byId("run-alert").textContent = explain(error);
    byId("simplify").focus();
  }
}

function cancel() {
  startOver();
  byId("status").textContent = "Cancelled.";
  byId("simplify").focus();
}

byId("picker").addEventListener("change", ({ target }) => {
  if (target.files.length > 0) open(chosenFiles(target.files));
  target.value = "";
});
byId("setup").addEventListener("submit", (event) => {
  event.preventDefault();
  simplify();
});
// A result stays only for as long as it matches the settings above it.
byId("setup").addEventListener("input", startOver);
byId("cancel").addEventListener("click", cancel);
addEventListener("keydown", ({ key }) => key === "Escape" && !byId("cancel").hidden && cancel());

// A file that misses the box would otherwise replace the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") open(droppedFiles(event.dataTransfer));
  });
}
