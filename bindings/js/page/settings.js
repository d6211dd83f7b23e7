// The form. What it holds becomes one list of flags, for the run and for the command that is shown.
import { TARGETS } from "../dist/targets.js";
import { commandLine, splitWords } from "./command.js";
import { hashOf } from "./disk.js";
import { byId, counted, element, nodeCount } from "./dom.js";
import { showSizes } from "./sizes.js";

const tensorRow = ({ name, type }) => element("li", {}, element("b", {}, name), element("span", {}, type));

// A browser renames a download that has other characters, and the model would then miss its data file.
const stemOf = (name) => name.replace(/\.(onnx|onnxtxt)$/i, "").replace(/^\.|[^\p{L}\p{N}._-]+/gu, "_");

byId("target").append(...TARGETS.map((name) => element("option", { value: `--for ${name}` }, name)));

export class Settings {
  #model;
  #sizeFlags;

  // What was typed for one model stays for as long as that is the model.
  show(model, info) {
    byId("setup").hidden = false;
    if (model === this.#model) return;
    this.#model = model;
    const opset = info.opsets["ai.onnx"];
    const facts = [counted(nodeCount(info), "node"), counted(info.parameters, "parameter")];
    byId("model-name").textContent = model.name;
    byId("model-facts").textContent = [...facts, ...(opset ? [`opset ${opset}`] : [])].join(" · ");
    byId("tensor-count").textContent =
      `${counted(info.inputs.length, "input")}, ${counted(info.outputs.length, "output")}`;
    byId("inputs").replaceChildren(...info.inputs.map(tensorRow));
    byId("outputs").replaceChildren(...info.outputs.map(tensorRow));
    this.#sizeFlags = showSizes(byId("sizes"), info.inputs);
    byId("open-sizes").hidden = byId("sizes").children.length === 0;
    byId("output-name").value = byId("more-flags").value = "";
  }

  // Also brings the command up to date. `identity` tells the files of this model from any others.
  read(hasData, identity) {
    const more = splitWords(byId("more-flags").value);
    byId("more-flags").setCustomValidity(more ? "" : "Close the quote.");
    const opset = byId("opset").value.trim();
    const chosen = [...byId("settings").querySelectorAll(":checked")].flatMap(({ value }) => splitWords(value));
    const flags = [...this.#sizeFlags(), ...chosen, ...(opset ? ["--target-opset", opset] : []), ...(more ?? [])];

    // A browser gives a second download of one name another, so the model would read the first one's data.
    const givesData = hasData || flags.some((flag) => flag.includes("external-data"));
    const tag = hashOf(new TextEncoder().encode(JSON.stringify([identity, flags]))).toString(16);
    const field = byId("output-name");
    field.placeholder = `${stemOf(this.#model.name)}.simplified${givesData ? `-${tag}` : ""}.onnx`;
    const outputName = field.value.trim() ? `${stemOf(field.value.trim())}.onnx` : field.placeholder;

    byId("command").textContent = commandLine(this.#model.name, outputName, flags);
    byId("copy").textContent = "Copy";
    return { flags, outputName };
  }
}
