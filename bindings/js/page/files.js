// The list of the files that the page holds.
import { byId, counted, element, formatSize } from "./dom.js";

// A model may have a file for each weight.
const MOST_OPEN_ROWS = 6;

const action = (label, name, onclick) =>
  element("button", { type: "button", className: "link", ariaLabel: `${label}: ${name}`, onclick }, label);

function describe(file) {
  const date = new Date(file.lastModified).toLocaleString(undefined, { dateStyle: "short", timeStyle: "short" });
  return `${formatSize(file.size)} · ${date}`;
}

function row(role, name, detail, ...actions) {
  return element(
    "li",
    { className: role.toLowerCase() },
    element("span", { className: "role" }, role),
    element("span", { className: "file" }, element("b", {}, name), element("span", { className: "faint" }, detail)),
    element("span", { className: "file-actions" }, ...actions),
  );
}

function pickFile(take) {
  const picker = byId("single-picker");
  picker.onchange = () => {
    if (picker.files.length > 0) take(picker.files[0]);
    picker.value = "";
  };
  picker.click();
}

// `change` is given a function from the selection of that moment to the one that the user wants.
export function showFiles(selection, change) {
  const { model, modelPath, modelPaths, data, used, missing, spare, suggestion } = selection;
  const picking = (label, name, place) => action(label, name, () => pickFile((file) => change(place(file))));
  const removal = (name, next) => action("Remove", name, () => change(next));
  const asModel = (file) => (now) => now.withModel(file.name, [[file.name, file]]);
  const asData = (location) => (file) => (now) => now.withData(location, file);

  const modelRow = () =>
    row(
      "Model",
      modelPath,
      describe(model),
      picking("Replace", modelPath, asModel),
      removal(modelPath, (now) => now.emptied()),
    );
  const dataRow = (location, file = data.get(location)) =>
    row(
      "Data",
      location,
      `${`/${location}`.endsWith(`/${file.name}`) ? "" : `From ${file.name} · `}${describe(file)}`,
      picking("Replace", location, asData(location)),
      removal(location, (now) => now.withoutData(location)),
    );
  const missingRow = () =>
    row(
      "Missing",
      missing,
      "The model keeps weights in this file. Drop it here, or the model's whole folder.",
      picking("Choose", missing, asData(missing)),
      ...(suggestion ? [action("Use the spare one", missing, () => change(asData(missing)(suggestion)))] : []),
    );
  const spareRow = ([name, file]) =>
    row(
      "Spare",
      name,
      `${describe(file)} · no part of the model`,
      removal(name, (now) => now.withoutSpare(name)),
    );
  const folded = (noun, rows) => {
    if (rows.length <= MOST_OPEN_ROWS) return rows;
    const summary = element("summary", {}, counted(rows.length, noun));
    return [element("li", { className: "many" }, element("details", {}, summary, element("ul", {}, ...rows)))];
  };

  byId("files").replaceChildren(
    ...(model ? [modelRow()] : []),
    ...folded(
      "data file",
      used.map((location) => dataRow(location)),
    ),
    ...(missing ? [missingRow()] : []),
    ...folded("spare file", [...spare].map(spareRow)),
  );

  const choice = byId("model-choice");
  const prompt = element("option", { value: "", disabled: true }, `Choose one of ${modelPaths.length} models`);
  choice.replaceChildren(prompt, ...modelPaths.toSorted().map((value) => element("option", { value }, value)));
  choice.value = modelPath ?? "";
  choice.onchange = ({ target: { value } }) => change((now) => now.withModel(value));
  byId("models").hidden = modelPaths.length < 2;
  byId("held").hidden = byId("models").hidden && byId("files").children.length === 0;
}
