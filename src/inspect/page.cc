// Text from the model reaches the page only as JSON, and the script only ever puts it in text nodes.
#include "inspect/page.h"

namespace onnxtrim {
namespace {

constexpr std::string_view kBeforeData = R"html(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>onnxtrim report</title>
<style>
:root { color-scheme: light dark; --faint: #667085; --line: #e4e7ec; --before: #b4bcc9; --after: #2563eb;
        --good: #067647; --bad: #b42318; --changed: #b54708; }
@media (prefers-color-scheme: dark) {
  :root { --faint: #98a2b3; --line: #344054; --before: #667085; --after: #60a5fa;
          --good: #47cd89; --bad: #f97066; --changed: #fdb022; }
}
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem;
       overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: 0; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; border-bottom: 1px solid var(--line); }
p, ul { margin: .4rem 0; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem .5rem; text-align: right; }
th { color: var(--faint); font-weight: normal; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
.chart { table-layout: fixed; }
.chart th:last-child { width: 40%; text-align: left; }
@media (max-width: 36rem) {
  table { font-size: 13px; }
  th, td { padding-right: 0; }
  .chart tr > :last-child { display: none; }
  #operators th:first-child { width: 45%; }
}
.bar, .key { height: .45rem; margin: 2px 0; border-radius: 2px; }
.key { display: inline-block; width: 1.2rem; margin: 0 .3rem 1px 0; }
.before { background: var(--before); }
.after { background: var(--after); }
.fell { color: var(--good); font-weight: 600; }
.faint { color: var(--faint); }
#rules { width: auto; }
#filters { display: flex; gap: .5rem; }
input, select, button { font: inherit; padding: .25rem .5rem; }
input { flex: 1; min-width: 0; }
select { max-width: 45%; }
#diff { font: 13px/1.5 ui-monospace, monospace; list-style: none; padding: 0; }
#diff li { border-bottom: 1px solid var(--line); padding: .15rem 0; }
#diff .faint { padding-left: 2ch; }
[data-mark="-"] { color: var(--bad); }
[data-mark="+"] { color: var(--good); }
[data-mark="~"] { color: var(--changed); }
</style>
<h1 id="title"></h1>
<p id="headline"></p>
<noscript>This report needs JavaScript.</noscript>
<h2>Size and cost</h2>
<table id="metrics" class="chart"></table>
<div id="notes" class="faint"></div>
<h2>Operators</h2>
<table id="operators" class="chart"></table>
<h2>What stayed, and why</h2>
<ul id="obstacles"></ul>
<h2>Rules that fired</h2>
<table id="rules"></table>
<h2>What changed</h2>
<div id="filters">
  <input id="search" type="search" placeholder="Search operators, nodes and values" aria-label="Search the changes">
  <select id="section" aria-label="Kind of change"><option value="">All changes</option></select>
</div>
<p id="matches" class="faint" aria-live="polite"></p>
<ul id="diff"></ul>
<button id="more">Show more</button>
<script id="data" type="application/json">)html";

constexpr std::string_view kAfterData = R"html(</script>
<script>
"use strict";
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

function chart(table, rows, fullScale) {
  const head = add(table, "tr");
  for (const title of ["", "Original", "Simplified"]) add(head, "th", title);
  const legend = add(head, "th");
  for (const side of ["before", "after"]) {
    add(legend, "span", "", "key " + side);
    legend.append(side + " ");
  }
  for (const row of rows) {
    const line = add(table, "tr");
    add(line, "td", row.label);
    add(line, "td", row.before);
    add(line, "td", row.after, row.fell ? "fell" : "");
    const bars = add(line, "td");
    for (const side of ["before", "after"]) {
      const value = row[side + "_value"];
      add(bars, "div", "", "bar " + side).style.width = value ? `max(2px, ${100 * value / fullScale(row)}%)` : 0;
    }
  }
}

const larger = row => Math.max(row.before_value, row.after_value);
const computing = data.operators.filter(row => row.label !== "Constant");
const total = side => computing.reduce((sum, row) => sum + row[side], 0).toLocaleString("en");
document.title = `${data.title} - onnxtrim report`;
byId("title").textContent = data.title;
byId("headline").textContent =
    `${total("before_value")} nodes before and ${total("after_value")} after, not counting constants.`;
chart(byId("metrics"), data.metrics, larger);
data.operators.sort((a, b) => larger(b) - larger(a));
chart(byId("operators"), data.operators, () => larger(data.operators[0]));
for (const note of data.notes) add(byId("notes"), "p", note);
for (const text of data.obstacles) add(byId("obstacles"), "li", text);
if (!data.obstacles.length) add(byId("obstacles"), "li", "No rule matches what is left.");
for (const [rule, count] of data.rules.sort((a, b) => b[1] - a[1])) {
  const line = add(byId("rules"), "tr");
  add(line, "td", rule);
  add(line, "td", count);
}
if (!data.rules.length) add(add(byId("rules"), "tr"), "td", "None.");

const changes = data.diff.flatMap(({title, lines}) => {
  add(byId("section"), "option", `${title} (${lines.length})`).value = title;
  return lines.map(([mark, text, detail]) => ({title, mark, text, detail, words: `${text} ${detail}`.toLowerCase()}));
});
let matches = [];

// Only a page of them is laid out at a time, so any number stays quick.
function showMore() {
  const list = byId("diff"), shown = list.childElementCount;
  for (const {mark, text, detail} of matches.slice(shown, shown + 200)) {
    const item = add(list, "li");
    add(item, "div", `${mark} ${text}`).dataset.mark = mark;
    if (detail) add(item, "div", detail, "faint");
  }
  byId("matches").textContent = `Showing ${list.childElementCount} of ${matches.length}.`;
  byId("more").hidden = list.childElementCount === matches.length;
}

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/), title = byId("section").value;
  matches = changes.filter(one => (!title || one.title === title) && words.every(word => one.words.includes(word)));
  byId("diff").replaceChildren();
  showMore();
}

byId("search").addEventListener("input", search);
byId("section").addEventListener("change", search);
byId("more").addEventListener("click", showMore);
search();
</script>
</html>
)html";

}  // namespace

std::string page_around(std::string_view data) {
  std::string page(kBeforeData);
  // Inside a script element, only a `<` can start anything.
  for (const char next : data) {
    if (next == '<') {
      page += "\\u003c";
    } else {
      page += next;
    }
  }
  return page.append(kAfterData);
}

}  // namespace onnxtrim
