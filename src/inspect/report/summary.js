// The files, the verdict, and the tables.
const VERDICTS = {
  passed: ["✓", "Check passed"],
  failed: ["✕", "Check failed"],
  undecided: ["?", "Check undecided"],
  unchecked: ["–", "Not checked"],
};
const HEADLINE_ROWS = /^(nodes|model size|macs|parameters)$/i;
const LONGEST_WHOLE_LABEL = 26;

function showFacts(data, titles) {
  document.title = `${data.title} - onnxtrim report`;
  byId("title").textContent = data.title;
  byId("footer").textContent = `Written by onnxtrim ${data.version}.`;
  const facts = [
    ...titles.map((title, side) => [title, [data.input, data.output][side]]),
    ["Opsets", data.opsets?.map((opset) => opset.join(" ")).join(", ")],
    ["Flags", data.flags.map(shellWord).join(" ") || "none"],
  ];
  for (const [label, text] of facts.filter(([, one]) => one)) {
    const fact = add(byId("facts"), "div");
    add(fact, "dt", "faint", label);
    addText(fact, "dd", "name", text);
  }
  for (const note of data.notes ?? []) addText(byId("notes"), "li", "", note);
}

// `goToNode` is given the name of a node of the first model.
function showVerdict(check, goToNode) {
  const verdict = check?.verdict ?? "unchecked";
  const banner = unhide("verdict");
  banner.className = verdict;
  add(banner, "span", "sign", VERDICTS[verdict][0]).ariaHidden = true;
  const words = add(banner, "div");
  const line = add(words, "p");
  add(line, "strong", "", `${VERDICTS[verdict][1]}. `);
  if (!check) return line.append("The two models were not run and compared.");
  if (verdict === "passed") line.append(`The outputs agree in ${counted(check.runs, "run")}.`);
  else line.append(`${check.reason.charAt(0).toUpperCase()}${check.reason.slice(1)}.`);
  for (const [rule, node] of check.culprits) {
    const blame = add(words, "p", "", `It fails after ${rule} at `);
    addButton(blame, "link", () => goToNode(node), node);
  }
  if (check.remedy) addText(add(words, "p", "", "To leave that out: "), "code", "", check.remedy);
  const more = add(words, "details");
  add(more, "summary", "", "Runs and errors");
  add(more, "pre", "", check.text);
}

const trendOf = (row) => (row.fell ? "fell" : row.grew ? "grew" : "");

function showHeadline(rows, sides) {
  for (const row of rows.filter(({ label }) => HEADLINE_ROWS.test(label))) {
    const tile = add(byId("headline"), "div");
    add(tile, "dt", "faint", row.label);
    const figure = add(tile, "dd");
    if (sides > 1 && row.texts[0] !== row.texts[1]) add(figure, "span", "was faint", `${row.texts[0]} → `);
    add(figure, "strong", "", row.texts[1]);
    if (row.change) add(figure, "span", `change ${trendOf(row)}`, row.change);
  }
}

// `fullScale` tells the value at which a row's bar is longest.
function showChart(table, rows, titles, fullScale) {
  const sides = titles.map((_, side) => side);
  const barClass = (side) => (side + 1 < titles.length ? "before" : "after");
  if (titles.length > 1) {
    const head = add(table, "tr");
    add(head, "th");
    for (const side of sides) add(add(head, "th"), "span", `key ${barClass(side)}`).after(titles[side]);
    add(head, "th");
    add(head, "th", "bars");
  }
  for (const row of rows) {
    const line = add(table, "tr");
    add(line, "td", row.label.length > LONGEST_WHOLE_LABEL ? "" : "label", row.label);
    for (const side of sides) add(line, "td", "", row.texts[side]);
    if (titles.length > 1) add(line, "td", trendOf(row), row.change ?? "");
    if (!fullScale) continue;
    const bars = add(line, "td", "bars");
    for (const side of sides) {
      const share = (100 * row.values[side]) / fullScale(row);
      add(bars, "div", `length ${barClass(side)}`).style.width = share ? `max(2px, ${share}%)` : 0;
    }
  }
}

function showTables(data, titles) {
  const larger = (row) => Math.max(...row.values);
  const [total, ...operators] = data.operators;
  operators.sort((a, b) => larger(b) - larger(a));
  showHeadline([total, ...data.metrics], titles.length);
  showChart(byId("metrics"), [total, ...data.metrics], titles, titles.length > 1 ? larger : null);
  showChart(byId("operators"), operators, titles, () => larger(operators[0]));
  for (const note of data.footnotes) add(byId("footnotes"), "p", "", note);
  if (data.refusals) unhide("refusals").append(data.refusals.trim());
  for (const text of data.obstacles ?? []) addText(unhide("obstacles"), "li", "", text);
  for (const [rule, count] of (data.rules ?? []).sort((a, b) => b[1] - a[1])) {
    const line = add(unhide("rules"), "tr");
    add(line, "td", "name", rule);
    add(line, "td", "", count.toLocaleString("en"));
  }
}
