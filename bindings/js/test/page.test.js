// Drives the page in headless Chromium. Screenshots go to build-web/screenshots.
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { assertSameBytes, inRepository, modelBytes, modelPath, nativeResult } from "./support.js";

const SERVE = inRepository("bindings/js/serve.js");
const server = spawn(process.execPath, [SERVE, "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
after(() => server.kill());
const site = new URL(/http\S+/.exec(await once(server.stdout, "data"))[0]);

function launch(...args) {
  const executablePath = execFileSync("sh", ["-c", 'command -v "${CHROMIUM:-chromium}"'], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...args] });
}
const browser = await launch();
after(() => browser.close());

// Every test also holds the page to no script errors, no dialogs, and nothing but downloads from its own site.
function pageTest(name, work, { flags, ...settings } = {}) {
  test(name, async (t) => {
    const own = flags && (await launch(...flags));
    const context = await (own ?? browser).newContext(settings);
    t.after(() => (own ?? context).close());
    context.setDefaultTimeout(120_000);
    const [faults, requests] = [[], []];
    context.on("weberror", (fault) => faults.push(fault.error().message));
    context.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    context.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
    context.on("request", (request) => requests.push(request));
    const page = await context.newPage();
    await page.goto(site.href);
    await work(page, requests);
    assert.deepEqual(faults, []);
    const strays = requests.filter(
      (one) => new URL(one.url()).origin !== site.origin || !/GET|HEAD/.test(one.method()),
    );
    assert.deepEqual(
      strays.map((one) => one.url()),
      [],
    );
  });
}

const choose = (page, ...names) => page.setInputFiles("#picker", names.map(modelPath));
const button = (page, name) => page.getByRole("button", { name, exact: true });
const report = (page) => page.frameLocator("iframe");
const shown = (scope, text) => scope.getByText(text).first().waitFor();
const focusedId = (page) => page.evaluate(() => document.activeElement.id);

// As from a file manager, onto a corner of the page.
async function drop(page, ...names) {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: names.map(modelPath), dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"])
    await session.send("Input.dispatchDragEvent", { type, x: 9, y: 9, data });
}

async function downloaded(page, start) {
  const [download] = await Promise.all([page.waitForEvent("download"), start()]);
  return [download.suggestedFilename(), readFileSync(await download.path())];
}

async function assertDownloads(page, name, path) {
  const [suggested, bytes] = await downloaded(page, () =>
    page.getByRole("link", { name: `Download ${name}`, exact: true }).click(),
  );
  assert.equal(suggested, name);
  assertSameBytes(bytes, path);
}

pageTest("a model is pinned, simplified and saved by keyboard", async (page, requests) => {
  const { keyboard } = page;
  const choosing = page.waitForEvent("filechooser");
  await keyboard.press("Tab");
  await keyboard.press("Space");
  await (await choosing).setFiles(modelPath("small.onnx"));
  await page.locator("#model-name:focus").waitFor();
  for (const size of ["12", "5"]) {
    await keyboard.press("Tab");
    await keyboard.type(size);
  }
  assert.equal(await page.getByLabel("offset, axis 0 (batch)").inputValue(), "12");
  await keyboard.press("Enter");
  await page.locator("#result-title:focus").waitFor();
  await keyboard.press("Tab");
  const [name, bytes] = await downloaded(page, () => keyboard.press("Enter"));
  assert.equal(name, "small.simplified.onnx");
  assertSameBytes(bytes, nativeResult("small.onnx", ["--overwrite-input-shape", "image:12,32,5,2", "offset:12,1"]));
  await shown(report(page), "fuse_bn_into_conv");
  assert.ok(!requests.some((one) => one.url().includes("runtime/") && one.method() === "GET"));

  await page.getByLabel("Exact").check();
  assert.ok(await page.locator("#result").isHidden());
});

pageTest("a data file is asked for, read, checked and written", async (page) => {
  await drop(page, "external/net.onnx");
  await shown(page.getByRole("alert"), "net.onnx.data");
  await drop(page, "external/net.onnx.data");
  await page.getByLabel("Check the result").check();
  await button(page, "Simplify").click();
  await shown(page.locator("#figures"), "Passed");
  const expected = nativeResult("external/net.onnx", [], "net.simplified.onnx");
  await assertDownloads(page, "net.simplified.onnx", expected);
  await assertDownloads(page, "net.simplified.onnx.data", `${expected}.data`);
});

pageTest("data may come first, or in a folder", async (page) => {
  await choose(page, "external/net.onnx.data");
  await shown(page, "Now add the model");
  await choose(page, "external/net.onnx");
  await button(page, "Simplify").waitFor();
  await choose(page, "small.onnx", "rare.onnx");
  await shown(page.getByRole("alert"), "these are 2 models");
  await drop(page, "scattered");
  await button(page, "Simplify").click();
  await page.getByRole("link", { name: "net.simplified.onnx.data" }).waitFor();
});

for (const [name, files] of [["large"], ["nested"], ["far", ["far.bin"]]]) {
  pageTest(`${name}.onnx gives the native bytes`, async (page) => {
    await choose(page, `${name}.onnx`, ...(files ?? []));
    await button(page, "Simplify").click();
    const [output, suffix] = [`${name}.simplified.onnx`, files ? ".data" : ""];
    await assertDownloads(page, output + suffix, nativeResult(`${name}.onnx`, [], output) + suffix);
  });
}

pageTest("a rare operator is folded", async (page) => {
  await choose(page, "rare.onnx");
  await button(page, "Simplify").click();
  await shown(page.locator("#figures"), "was 2 (−50%)");
});

pageTest("a run is cancelled, and the next one works", async (page) => {
  await choose(page, "chain.onnx");
  await button(page, "Simplify").click();
  await page.keyboard.press("Escape");
  await shown(page.getByRole("status"), "Cancelled.");
  assert.equal(await focusedId(page), "simplify");
  await page.keyboard.press("Enter");
  await shown(page.locator("#figures"), "20,000");
});

pageTest("bad files and sizes get a message", async (page) => {
  for (const [name, buffer, message] of [
    ["cut.onnx", modelBytes("small.onnx").subarray(0, 900), /cut\.onnx/],
    ["weights.pt", Buffer.from("PK\x03\x04 and so on"), /weights\.pt/],
  ]) {
    await page.setInputFiles("#picker", { name, buffer, mimeType: "" });
    await shown(page.getByRole("alert"), message);
  }
  await choose(page, "small.onnx");
  await page.getByLabel("image, axis 0").fill("99999999999");
  await button(page, "Simplify").click();
  await shown(page.getByRole("alert"), "99999999999");
});

pageTest(
  "a model too large for the browser says so",
  async (page) => {
    await choose(page, "large.onnx");
    await button(page, "Simplify").click();
    await shown(page.getByRole("alert"), "too large for the browser");
  },
  { flags: ["--js-flags=--wasm-max-mem-pages=512"] },
);

pageTest("names from a model stay text", async (page) => {
  const markup = "<img src=x onerror=alert(1)>";
  await page.setInputFiles("#picker", { name: `${markup}.onnx`, buffer: modelBytes("markup.onnx"), mimeType: "" });
  await shown(page.locator("#inputs"), markup);
  await page.locator("#inputs input").fill("3");
  await button(page, "Simplify").click();
  await shown(report(page).locator("#diff"), markup);
  assert.equal((await page.locator("main img").count()) + (await report(page).locator("img").count()), 0);
});

for (const [name, width, colorScheme] of [
  ["desktop", 1280, "light"],
  ["phone", 360, "dark"],
]) {
  const shoot = (page, stage) =>
    page.screenshot({ path: inRepository(`build-web/screenshots/${name}-${stage}.png`), fullPage: true });
  const fits = () => document.documentElement.scrollWidth <= innerWidth;
  pageTest(
    `nothing overflows on a ${name}`,
    async (page) => {
      await shoot(page, "start");
      await choose(page, "external/net.onnx", "external/net.onnx.data");
      await page.getByLabel("image, axis 0").fill("1");
      await button(page, "Simplify").click();
      await shown(report(page), "fuse_bn_into_conv");
      await page.locator("iframe[height]").waitFor();
      assert.ok(await page.evaluate(fits));
      assert.ok(await report(page).locator("html").evaluate(fits));
      await shoot(page, "result");
      await page.locator("iframe").evaluate((frame) => frame.scrollIntoView());
      await page.screenshot({ path: inRepository(`build-web/screenshots/${name}-report.png`) });
    },
    { viewport: { width, height: 800 }, colorScheme },
  );
}

test("the server listens on loopback and serves only the site", async () => {
  assert.equal(site.hostname, "127.0.0.1");
  for (const path of ["/package.json", "/src/../package.json", "/%zz"]) {
    const [response] = await once(get({ host: site.hostname, port: site.port, path }), "response");
    assert.equal(response.resume().statusCode, 404);
  }
  const second = spawnSync(process.execPath, [SERVE, "--port", site.port], { encoding: "utf8" });
  assert.match(second.stderr, /is taken/);
});
