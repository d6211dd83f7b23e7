// The figures, downloads and report of a finished run.
import { byId, counted, element, formatCount, formatSize, nodeCount } from "./dom.js";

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

function download(name, href, label, className) {
  return element("a", { href, download: name, className }, label);
}

// The frame tells its height, so that the page alone scrolls.
function reportFrame(html) {
  const frame = element("iframe", { title: "Report", sandbox: "allow-scripts", src: "page/report.html" });
  frame.allow = "clipboard-write *";
  frame.addEventListener("load", () => frame.contentWindow.postMessage(html, "*"), { once: true });
  window.onmessage = ({ source, data }) => {
    if (source === frame.contentWindow) frame.height = Number(data) + 1;
  };
  return frame;
}

export function clearResult() {
  byId("result").hidden = true;
  byId("downloads").replaceChildren();
  byId("report").replaceChildren();
  window.onmessage = null;
}

function checkFigure(check) {
  if (!check) return figure("Check", "Not run", "", "See the options");
  const detail = check.verdict === "passed" ? `Same outputs in ${counted(check.runs.length, "run")}` : "See below";
  return figure("Check", ...VERDICTS[check.verdict], detail);
}

function targetFigure({ name, remaining }) {
  if (remaining.length === 0) return figure(`For ${name}`, "Fits", "good", "Nothing known to be refused");
  return figure(`For ${name}`, counted(remaining.length, "obstacle"), "bad", "See below");
}

// The size of ONNX text says nothing about that of the same model as a binary file.
export function showResult({ downloads, report, html, reportUrl }, wasText) {
  const { before, after, check, target } = report;
  const hasFailed = check?.verdict === "failed";
  byId("figures").replaceChildren(
    change("Nodes", nodeCount(before), nodeCount(after), formatCount),
    wasText
      ? figure("Size", formatSize(after.size), "", "The original is text")
      : change("Size", before.size, after.size, formatSize),
    checkFigure(check),
    ...(target ? [targetFigure(target)] : []),
  );
  byId("check-alert").textContent = hasFailed ? "Do not use this result: its outputs differ from the original's." : "";
  const link = ({ name, url }) =>
    download(name, url, `Download ${name}${hasFailed ? " anyway" : ""}`, hasFailed ? "button" : "button primary");
  byId("downloads").replaceChildren(
    ...downloads.map(link),
    download(downloads[0].name.replace(/\.onnx$/, ".html"), reportUrl, "Save the report", "button"),
  );
  byId("data-hint").hidden = downloads.length === 1;
  byId("report").replaceChildren(reportFrame(html));
  byId("result").hidden = false;
  byId("result-title").focus({ preventScroll: true });
  byId("downloads").scrollIntoView({ block: "center" });
}
