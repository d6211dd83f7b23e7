// What a user does with a report. test_page_in_browsers.py writes the reports, and runs this in their folder.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, afterEach, test } from "node:test";
import { pathToFileURL } from "node:url";
import { splitWords } from "../../bindings/js/page/command.js";
import { launch } from "../../bindings/js/test/browsers.js";

const browser = await launch(process.argv[2]);
const page = await browser.newPage();
const errors = [];
page.on("pageerror", (error) => errors.push(error.message));
afterEach(() => assert.deepEqual(errors.splice(0), []));
after(() => browser.close());

const [ORIGINAL, SIMPLIFIED] = [".pane:first-child", ".pane:last-child"];
const texts = (selector) => page.$$eval(selector, (all) => all.map((element) => element.textContent));
const text = async (selector) => (await texts(selector)).join("\n");
const titlesIn = (selector) => texts(`${selector} > .handle > .title`);

async function open(name, width = 1300) {
  await page.setViewport({ width, height: 1100 });
  await page.goto(pathToFileURL(`${name}.html`).href);
}

async function click(selector, words) {
  const index = (await texts(selector)).findIndex((one) => one.includes(words));
  assert.ok(index >= 0, `no ${selector} says ${words}`);
  await (await page.$$(selector))[index].click();
}

async function find(words) {
  await page.$eval("#find", (field) => field.select());
  await page.type("#find", words);
  await page.keyboard.press("Enter");
}

function isInSight(selector) {
  return page.$eval(selector, (shape) => {
    const [at, view] = [shape, shape.closest(".viewport")].map((element) => element.getBoundingClientRect());
    return at.width > 0 && at.top >= view.top && at.bottom <= view.bottom && at.left >= view.left;
  });
}

test("a fused node is traced into the result and back", async () => {
  await open("run");
  assert.match(await text("#verdict.passed"), /Check passed/);
  assert.match(await text("#facts"), /cnn\.onnx.*small\.onnx.*--check-n 2/);
  assert.deepEqual(await titlesIn(`${ORIGINAL} .box.node`), []);

  await find("/block.7/bn/BatchNormalization");
  assert.match(await text("#details .fate"), /into Conv \(\/block\.7\/conv\/Conv\) by fuse_bn_into_conv/);
  assert.deepEqual(await titlesIn(`${ORIGINAL} .selected.gone`), ["BatchNormalization"]);
  assert.deepEqual(await titlesIn(`${SIMPLIFIED} .selected`), ["Conv"]);
  assert.ok((await isInSight(`${ORIGINAL} .box.selected`)) && (await isInSight(`${SIMPLIFIED} .box.selected`)));

  await click("#details .link", "/block.7/conv/Conv");
  assert.equal(await text("#details .side"), "Simplified");
  assert.match(await text("#details"), /BatchNormalization \/block\.7\/bn.*MACs~576/);
});

test("a cut point is found by clicking", async () => {
  await open("model");
  assert.equal(await page.$eval("#verdict", (banner) => banner.hidden), true);
  await click(".handle", "block.2");
  assert.deepEqual(await titlesIn(".open .node"), ["Conv", "BatchNormalization", "Relu", "Add"]);
  await click(".node > .handle", "/block.2/Relu");
  assert.match(await text("#details"), /float\[batch, 2, 4, 4\]/);
  // The test in Python cuts with these.
  assert.deepEqual(await texts(".flag"), ["--outputs 'relu 2'", "--inputs 'relu 2'"]);
  await click(".open > .handle", "block.2");
  assert.deepEqual(await titlesIn(".node"), []);
});

test("a cut's flag holds the tensor's name, in a shell and in the web page's field", async () => {
  await open("awkward");
  const nodes = await page.$$(".node > .handle");
  for (const [index, name] of JSON.parse(readFileSync("awkward.json", "utf8")).entries()) {
    await nodes[index].click();
    const flag = await page.$eval(".flag", (code) => code.innerText);
    const words = name.startsWith("-") ? [`--outputs=${name}`] : ["--outputs", name];
    assert.equal(execFileSync("bash", ["-c", `printf '%s|' ${flag}`], { encoding: "utf8" }), `${words.join("|")}|`);
    assert.deepEqual(splitWords(flag), words);
  }
});

test("an operator's name stays on one line", async () => {
  await open("run", 1100);
  const lines = (cell) => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return [cell.textContent, range.getClientRects().length];
  };
  assert.deepEqual(await page.$eval("#operators tr:nth-child(3) td", lines), ["BatchNormalization", 1]);
});

test("a failed check stands out, and leads to its culprit", async () => {
  const colour = () => page.$eval("#verdict strong", (words) => getComputedStyle(words).color);
  await open("run");
  const passed = await colour();
  await open("failed");
  assert.match(await text("#verdict.failed"), /Check failed.*out: --skip-optimization fuse_bn_into_conv/);
  assert.notEqual(await colour(), passed);
  await page.click("#verdict .link");
  assert.match(await text("#details .fate"), /fuse_bn_into_conv/);
});

test("a narrow window shows one model at a time", async () => {
  await open("run", 500);
  assert.ok(await page.$eval("html", (root) => root.scrollWidth <= root.clientWidth));
  await find("/block.11/bn/BatchNormalization");
  assert.ok(await isInSight(`${ORIGINAL} .box.selected`));
  await click("#tabs button", "Simplified");
  assert.ok(await isInSight(`${SIMPLIFIED} .box.selected`));
});

test("what a target refuses is marked, also inside a subgraph", async () => {
  await open("branches");
  assert.deepEqual(await titlesIn(".open"), ["▾ then_branch", "▾ else_branch", "▾ If"]);
  await click("#legend button", "1 refused");
  assert.deepEqual(await titlesIn(".selected.refused"), ["Det"]);
  assert.match(await text("#details"), /Refused: .*main graph only/);
});

test("the chart of layers leads to the tensor at which the error jumps", async () => {
  await open("layers");
  assert.match(await text("#layers-summary"), /first jumps at conv 5 \(Conv\)/);
  await page.click("#layers-chart .jump");
  assert.equal(await text("#details h3 + .name"), "conv 5");
});

test("the report works in the web page's frame", async () => {
  await open("framed");
  const frame = await (await page.$("iframe")).contentFrame();
  await page.$eval("iframe", (one, html) => one.contentWindow.postMessage(html, "*"), readFileSync("run.html", "utf8"));
  await page.waitForFunction("window.height > 1000");
  assert.equal((await frame.$$(".pane .box.group")).length, 24);
});

test("names stay text", async () => {
  const names = JSON.parse(readFileSync("hostile.json", "utf8"));
  await open("hostile");
  assert.match(await text("#verdict.unchecked"), /Not checked/);
  const listed = await text("#diff");
  for (const name of names) assert.ok(listed.includes(name), name);
  await page.type("#search", "onerror");
  assert.ok((await texts("#diff li")).every((line) => line.includes("onerror")));
  await find("<!--");
  assert.equal(await text("#details h3 + .name"), names[2]);
  assert.deepEqual([await page.title(), (await page.$$("img, script")).length], ["hostile.onnx - onnxtrim report", 3]);
});

test("a large model without name scopes is folded into its blocks", async (context) => {
  const session = process.argv[2] === "chromium" ? await page.createCDPSession() : null;
  await session?.send("Performance.enable", { timeDomain: "threadTicks" });
  await open("large");
  const took = await page.evaluate(() => performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd);
  const work = (await session?.send("Performance.getMetrics"))?.metrics.find(({ name }) => name === "TaskDuration");
  context.diagnostic(`It opened in ${Math.round(took)} ms${work ? `, with ${work.value} s of CPU time` : ""}.`);
  assert.ok((await texts(".box")).length < 50);
  await find("t1503");
  assert.equal(await text("#details h3"), "Tensor");
  assert.ok(await isInSight(`${ORIGINAL} .box.selected`));
  assert.match((await titlesIn(`${ORIGINAL} .open`))[0], /^▾ Block 301:/);
  assert.deepEqual(await titlesIn(`${ORIGINAL} .open .node`), ["Sin", "Identity", "Cos", "Tanh", "Add"]);
  assert.ok((await texts(".box")).length < 250);
});
