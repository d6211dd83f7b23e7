// Drives the page in headless Chromium and Firefox. Screenshots go to build-web/screenshots.
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { dirname, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { launch } from "./browsers.js";
import { NATIVE, assertSameBytes, inRepository, modelBytes, modelPath, nativeResult, newFolder } from "./support.js";
import { Visitor } from "./visitor.js";

const SERVE = inRepository("bindings/js/serve.js");
const server = spawn(process.execPath, [SERVE, "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
after(() => server.kill());
const site = new URL(/http\S+/.exec(await once(server.stdout, "data"))[0]);

// Two models whose files have the same names and sizes, and other weights.
const [MINE, OTHER] = ["external/net.onnx", "other/net.onnx"];

function written(name, contents) {
  const path = join(newFolder(), name);
  writeFileSync(path, contents);
  return path;
}

async function assertGivesWeightsOf(user, model) {
  await user.simplify();
  const [[name, graph], [, weights]] = await user.downloadAll();
  const expected = nativeResult(model, [], name);
  assertSameBytes(graph, expected);
  assertSameBytes(weights, `${expected}.data`);
  return name;
}

// Runs the command that the page shows, in a shell and on a copy of the model.
async function assertCommandGivesTheSame(user, model) {
  const [[name, bytes]] = await user.downloadAll();
  const cwd = newFolder();
  cpSync(dirname(model), cwd, { recursive: true });
  const env = { PATH: `${dirname(NATIVE)}:${process.env.PATH}` };
  execFileSync("bash", ["-c", await user.text("#command")], { cwd, env, stdio: "pipe" });
  assertSameBytes(bytes, join(cwd, name));
}

for (const browserName of ["chromium", "firefox"]) {
  describe(browserName, () => {
    const downloads = newFolder();
    let browser;
    before(async () => (browser = await launch(browserName, { downloads })));
    after(() => browser.close());

    // Every test also holds the page to no script errors, no dialogs, and nothing but downloads from its own site.
    function pageTest(name, work, args) {
      test(name, async (t) => {
        const own = args && (await launch(browserName, { args }));
        const user = await Visitor.arrive(own ?? browser, site, downloads);
        t.after(() => (own ?? user.page).close());
        await work(user);
        assert.deepEqual(user.faults, []);
      });
    }
    const inChromium = browserName === "chromium" ? pageTest : () => {};

    pageTest("the example is simplified and checked on one click", async (user) => {
      await user.record("#status");
      await user.click("#example");
      await user.sees("#figures", /Nodes.*\(−[4-9]\d%\).*Passed/s);
      assert.ok((await user.recorded()).includes("Running the original (2 of 3)…"));
      assert.ok(await user.page.evaluate(() => crossOriginIsolated));
      await user.seesInReport("#rules", /fuse_bn_into_conv/);
    });

    pageTest("a data file is never kept for the next model", async (user) => {
      await user.choose(MINE, `${MINE}.data`);
      const first = await assertGivesWeightsOf(user, MINE);
      await user.choose(OTHER);
      await user.sees("#files .missing", /net\.onnx\.data/);
      assert.ok(await user.lacks("#simplify", "#result", "#files .data"));
      await user.drop(`${OTHER}.data`);
      assert.notEqual(await assertGivesWeightsOf(user, OTHER), first);
    });

    pageTest("a data file that comes first is used only when the user says so", async (user) => {
      await user.choose(MINE, `${MINE}.data`);
      await user.sees("#files .data", /net\.onnx\.data/);
      await user.drop(`${OTHER}.data`);
      await user.sees("#files .spare", /net\.onnx\.data/);
      await assertGivesWeightsOf(user, MINE);
      await user.drop(OTHER);
      await user.sees("#files .missing", /net\.onnx\.data/);
      await user.click("[aria-label^='Use the spare one']");
      await assertGivesWeightsOf(user, OTHER);
      assert.ok(await user.lacks("#files .spare"));
    });

    pageTest("a data file is replaced and removed", async (user) => {
      await user.choose(OTHER, `${MINE}.data`);
      await user.pick(".data [aria-label^=Replace]", written("renamed.bin", modelBytes(`${OTHER}.data`)));
      await user.sees("#files .data", /From renamed\.bin/);
      await assertGivesWeightsOf(user, OTHER);
      await user.click(".data [aria-label^=Remove]");
      await user.sees("#files .missing", /net\.onnx\.data/);
      await user.pick(".missing [aria-label^=Choose]", written("short.data", "short"));
      await user.sees("#file-alert", /net\.onnx\.data/);
      await user.click(".model [aria-label^=Remove]");
      await user.page.waitForSelector("#held", { hidden: true });
    });

    pageTest("data in a subfolder is asked for, or found among the chosen files", async (user) => {
      await user.choose("scattered/net.onnx");
      await user.sees("#files .missing b", /^weights\/all\.bin$/);
      await user.choose("scattered/weights/all.bin");
      await assertGivesWeightsOf(user, "scattered/net.onnx");
      await user.click(".model [aria-label^=Remove]");
      await user.choose("scattered/net.onnx", "scattered/weights/all.bin");
      await user.sees("#files .data b", /^weights\/all\.bin$/);
    });

    inChromium("each of a folder's models gets its own data", async (user) => {
      await user.dropFromDisk("family");
      for (const model of [OTHER, MINE]) {
        await user.sees("#model-choice", /one of 2 models/);
        await user.page.select("#model-choice", `family/${model}`);
        await user.sees("#files .model b", new RegExp(model));
        await assertGivesWeightsOf(user, model);
      }
    });

    pageTest("a stray or broken file discards nothing", async (user) => {
      await user.choose("small.onnx", "rare.onnx");
      await user.sees("#model-choice", /one of 2 models/);
      await user.page.select("#model-choice", "small.onnx");
      await user.type("#sizes input", "3");
      await user.simplify();
      await user.drop(written("notes.txt", "Milk"));
      await user.sees("#file-status", /Set aside: notes\.txt/);
      await user.drop(written("cut.onnx", modelBytes("small.onnx").subarray(0, 900)));
      await user.sees("#file-alert", /cut\.onnx/);
      assert.match(await user.text("#command"), /small\.onnx .* --set-dim batch=3$/);
      assertSameBytes((await user.downloadAll())[0][1], nativeResult("small.onnx", ["--set-dim", "batch=3"]));
    });

    pageTest("a file that changed on disk gets a message", async (user) => {
      const data = written("net.onnx.data", modelBytes(`${MINE}.data`));
      await user.choose(MINE, data);
      await user.sees("#files .data", /net\.onnx\.data/);
      copyFileSync(modelPath(`${OTHER}.data`), data);
      await user.click("#simplify");
      await user.sees("#run-alert", /net\.onnx\.data has changed/);
    });

    pageTest("a failed check looks like one", async (user) => {
      await user.choose("small.onnx");
      await user.click("#check");
      await user.drop("wrong.txt");
      await user.sees("#files .spare", /wrong\.txt/);
      await user.type("#more-flags", "--rules 'wrong.txt'");
      await user.simplify();
      await user.sees("#figures .bad", /Failed/);
      await user.sees("#check-alert", /Do not use/);
      assert.ok(await user.lacks("#downloads .primary"));
      await user.seesInReport("#verdict.failed", /fails after .*wrong/);
    });

    pageTest("the command does what the page does", async (user) => {
      const model = written("-it's $(small).onnx", modelBytes("small.onnx"));
      await user.choose(model);
      await user.type("#sizes label:nth-child(1) input", "12");
      await user.type("#sizes label:nth-child(2) input", "5");
      await user.page.select("#target", "--for openvino");
      await user.page.select("#precision", "--dtype float16");
      await user.type("#opset", "19");
      await user.type("#more-flags", "--no-measure-ranges");
      await user.type("#output-name", "half");
      await user.page.keyboard.press("Enter");
      await user.sees("#figures", /For openvino.*Fits/s);
      const flags = "--set-dim batch=12 --overwrite-input-shape image:0,0,5,0 --for openvino --dtype float16";
      assert.ok((await user.text("#command")).endsWith(` half.onnx ${flags} --target-opset 19 --no-measure-ranges`));
      await assertCommandGivesTheSame(user, model);
      await user.click("#exact");
      assert.ok(await user.lacks("#result"));
    });

    pageTest("each named dim has one field, which takes 0", async (user) => {
      await user.choose("decoder.onnx");
      await user.sees("#sizes", /^batch\s*sequence\s*past$/);
      await user.type("#sizes label:last-child input", "0");
      await user.simplify();
      assertSameBytes((await user.downloadAll())[0][1], nativeResult("decoder.onnx", ["--set-dim", "past=0"]));
    });

    pageTest("a double click runs, and Escape cancels", async (user) => {
      await user.choose("chain.onnx");
      await user.click("#simplify");
      await user.page.keyboard.press("Escape");
      await user.sees("#status", /Cancelled/);
      await user.click("#simplify", { count: 2 });
      await user.sees("#figures", /20,000/);
    });

    pageTest("bad files and flags get a message in the page's terms", async (user) => {
      await user.choose(written("weights.pt", "PK\x03\x04 and so on"));
      await user.sees("#file-alert", /weights\.pt/);
      await user.choose("small.onnx");
      await user.type("#more-flags", "--agressive");
      await user.click("#simplify");
      await user.sees("#run-alert", /--agressive.*--aggressive/);
    });

    pageTest("names from a model stay text", async (user) => {
      const markup = /<img src=x onerror=alert\(1\)>/;
      const model = written("<img src=x onerror=alert(1)>.onnx", modelBytes("markup.onnx"));
      await user.choose(model);
      await user.sees("#sizes", markup);
      await user.type("#sizes input", "3");
      await user.simplify();
      await user.seesInReport("#diff", markup);
      assert.ok(await user.lacks("main img"));
      assert.equal(await (await user.report()).$("img"), null);
      await assertCommandGivesTheSame(user, model);
    });

    for (const [name, ...files] of [["large"], ["nested"], ["far", "far.bin"]]) {
      inChromium(`${name}.onnx gives the native bytes`, async (user) => {
        await user.choose(`${name}.onnx`, ...files);
        await user.simplify();
        const parts = await user.downloadAll();
        const expected = nativeResult(`${name}.onnx`, [], parts[0][0]);
        for (const [file, bytes] of parts) assertSameBytes(bytes, join(dirname(expected), file));
      });
    }

    inChromium("a rare operator is folded", async (user) => {
      await user.choose("rare.onnx");
      await user.simplify();
      await user.sees("#figures", /was 2 \(−50%\)/);
    });

    inChromium("an old result frees its storage", async (user) => {
      const internals = await browser.newPage();
      const isStored = async () => {
        await internals.goto("chrome://blob-internals");
        return /Length: \d\d,\d{3},\d{3}/.test(await internals.content());
      };
      await user.page.bringToFront();
      await user.choose("large.onnx");
      await user.type("#more-flags", "--dtype float16 --no-measure-ranges");
      await user.simplify();
      assert.ok(await isStored());
      await user.page.bringToFront();
      await user.click("#exact");
      await user.until(async () => !(await isStored()));
      await internals.close();
    });

    inChromium(
      "a model too large for the browser says so",
      async (user) => {
        await user.choose("large.onnx");
        await user.click("#simplify");
        await user.sees("#run-alert", /too large for the browser/);
      },
      ["--js-flags=--wasm-max-mem-pages=512"],
    );

    for (const [device, width] of Object.entries({ desktop: 1280, phone: 360 })) {
      inChromium(`nothing overflows on a ${device}`, async (user) => {
        const { page } = user;
        const fits = () => document.documentElement.scrollWidth <= innerWidth;
        const shoot = async (stage) => {
          assert.ok(await page.evaluate(fits));
          // The report's frame is painted only within the viewport.
          await page.setViewport({ width, height: await page.evaluate(() => document.documentElement.scrollHeight) });
          for (const value of ["light", "dark"]) {
            await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value }]);
            const path = inRepository(`build-web/screenshots/${device}-${stage}-${value}.png`);
            mkdirSync(dirname(path), { recursive: true });
            await page.screenshot({ path });
          }
        };
        await page.setViewport({ width, height: 800 });
        await shoot("start");
        await user.choose(MINE);
        await user.sees("#files .missing", /net/);
        await shoot("missing");
        await user.choose(`${MINE}.data`);
        await user.type("#sizes input", "1");
        await user.simplify();
        await user.seesInReport("#rules", /fuse_bn_into_conv/);
        await page.waitForSelector("iframe[height]");
        assert.ok(await (await user.report()).evaluate(fits));
        await shoot("result");
      });
    }
  });
}

test("the site has every notice that the page links to", async () => {
  const html = readFileSync(inRepository("bindings/js/page/index.html"), "utf8");
  const texts = Array.from(html.matchAll(/<a href="(.*?)"/g), async ([, path]) =>
    (await fetch(new URL(path, site))).text(),
  );
  const notices = (await Promise.all(texts)).join();
  for (const name of ["Apache License", "protobuf", "onnx/onnx", "dagre", "emscripten", "onnxruntime-web"])
    assert.match(notices, new RegExp(name, "i"));
});

test("the server listens on loopback and serves only the site", async () => {
  assert.equal(site.hostname, "127.0.0.1");
  for (const path of ["/package.json", "/src/../package.json", "/%zz"]) {
    const [response] = await once(get({ host: site.hostname, port: site.port, path }), "response");
    assert.equal(response.resume().statusCode, 404);
  }
  const second = spawnSync(process.execPath, [SERVE, "--port", site.port], { encoding: "utf8" });
  assert.match(second.stderr, /is taken/);
});
