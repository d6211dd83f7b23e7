// The figures, downloads and report of a finished run.
import { byId, element, formatCount, formatSize, nodeCount } from "./dom.js";

const VERDICTS = { passed: ["Passed", "good"], failed: ["Failed", "bad"], undecided: ["Undecided", ""] };

function figure(title, value, className, detail) {
  const faint = { className: "faint" };
  const main = element("dd", { className: `figure ${className}` }, value);
  return element("div", {}, element("dt", faint, title), main, element("dd", faint, detail));
}

function change(title, before, after, format) {
  const share = Math.round((100 * (before - after)) / before);
  const detail = `was ${format(before)}${share > 0 ? ` (−${share}%)` : ""}`;
  return figure(title, format(after), share > 0 ? "good" : "", detail);
}

function download(name, blob, label, className) {
  return element("a", { href: URL.createObjectURL(blob), download: name, className }, label);
}

// The frame tells its height, so that the page alone scrolls.
function reportFrame(html) {
  const frame = element("iframe", { title: "Report", sandbox: "allow-scripts", src: "page/report.html" });
  frame.addEventListener("load", () => frame.contentWindow.postMessage(html, "*"), { once: true });
  window.onmessage = ({ source, data }) => {
    if (source === frame.contentWindow) frame.height = Number(data) + 1;
  };
  return frame;
}

export function clearResult() {
  byId("result").hidden = true;
  for (const link of byId("downloads").children) URL.revokeObjectURL(link.href);
  byId("downloads").replaceChildren();
  byId("report").replaceChildren();
}

export function showResult(name, { model, files, report, html }) {
  const { before, after, check } = report;
  byId("figures").replaceChildren(
    change("Nodes", nodeCount(before), nodeCount(after), formatCount),
    change("Size", before.size, after.size, formatSize),
    check
      ? figure("Check", ...VERDICTS[check.verdict], `${check.runs.length} runs`)
      : figure("Check", "Not run", "", "See the options"),
  );
  byId("check-alert").textContent = check?.reason ? `The check did not pass: ${check.reason}.` : "";

  // Without a type, a browser may add ".txt" to the name.
  const binary = (blob) => blob.slice(0, blob.size, "application/octet-stream");
  const parts = [[name, model], ...Object.entries(files)];
  byId("downloads").replaceChildren(
    ...parts.map(([file, blob]) => download(file, binary(blob), `Download ${file}`, "button primary")),
    download(name.replace(/\.onnx$/, ".html"), new Blob([html], { type: "text/html" }), "Save the report", "button"),
  );
  byId("data-hint").hidden = parts.length === 1;
  byId("report").replaceChildren(reportFrame(html));
  byId("result").hidden = false;
  byId("result-title").focus({ preventScroll: true });
  byId("downloads").scrollIntoView({ block: "center" });
}
