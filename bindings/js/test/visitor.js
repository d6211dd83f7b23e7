// What a user of the page does and sees. Files are given by their paths, or by their names among the test models.
import { existsSync, readFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { modelPath } from "./support.js";

const PATIENCE = 90_000;

const pathOf = (name) => (isAbsolute(name) ? name : modelPath(name));

export class Visitor {
  faults = [];
  #downloads;

  static async arrive(browser, site, downloads) {
    const user = new Visitor(await browser.newPage(), site, downloads);
    await user.page.goto(site.href);
    return user;
  }

  constructor(page, site, downloads) {
    this.page = page;
    this.#downloads = downloads;
    page.setDefaultTimeout(PATIENCE);
    page.on("pageerror", (error) => this.faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && this.faults.push(message.text()));
    page.on("dialog", (dialog) => this.faults.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => {
      const isOwn = new URL(request.url()).origin === site.origin && /GET|HEAD/.test(request.method());
      if (!isOwn && !request.url().startsWith("data:")) this.faults.push(request.url());
    });
  }

  async until(holds, describe = () => "") {
    for (const end = Date.now() + PATIENCE; !(await holds()); await setTimeout(100))
      if (Date.now() > end) throw new Error(`waited in vain ${await describe()}`);
  }

  text(selector, frame = this.page) {
    const visibleText = (query) => {
      const found = document.querySelector(query);
      return found?.checkVisibility() ? found.textContent : "";
    };
    return frame.evaluate(visibleText, selector);
  }

  sees(selector, pattern, frame = this.page) {
    return this.until(
      async () => pattern.test(await this.text(selector, frame)),
      async () => `for ${pattern} in ${selector}: ${await frame.evaluate(() => document.body.innerText)}`,
    );
  }

  async report() {
    return (await this.page.waitForSelector("iframe[height]")).contentFrame();
  }

  async seesInReport(selector, pattern) {
    return this.sees(selector, pattern, await this.report());
  }

  lacks(...selectors) {
    return this.page.$$eval(selectors.join(), (found) => !found.some((one) => one.checkVisibility()));
  }

  // Notes each text that an element comes to have.
  record(selector) {
    return this.page.$eval(selector, (element) => {
      window.texts = [];
      const note = (changes) => texts.push(...changes.map(({ addedNodes }) => addedNodes[0]?.data));
      new MutationObserver(note).observe(element, { childList: true });
    });
  }

  recorded() {
    return this.page.evaluate(() => texts);
  }

  async click(selector, options) {
    await (await this.page.waitForSelector(selector, { visible: true })).click(options);
  }

  async type(selector, text) {
    await (await this.page.waitForSelector(selector, { visible: true })).type(text);
  }

  async choose(...names) {
    await (await this.page.$("#files-picker")).uploadFile(...names.map(pathOf));
  }

  // Answers the dialog that a button opens. A headless Firefox cannot show one.
  async pick(button, name) {
    const picker = await this.page.$("#single-picker");
    await picker.evaluate((input) =>
      input.addEventListener("click", (event) => event.preventDefault(), { once: true }),
    );
    await this.click(button);
    await picker.uploadFile(pathOf(name));
  }

  drop(name) {
    const send = (bytes, name) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    };
    return this.page.evaluate(send, [...readFileSync(pathOf(name))], basename(name));
  }

  // As from a file manager, which only Chromium can imitate.
  async dropFromDisk(name) {
    const session = await this.page.createCDPSession();
    const data = { items: [], files: [pathOf(name)], dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"])
      await session.send("Input.dispatchDragEvent", { type, x: 9, y: 9, data });
  }

  async simplify() {
    await this.click("#simplify");
    await this.sees("#status", /Done/);
  }

  // Pairs of a name and bytes, for the result and its data file.
  async downloadAll() {
    const parts = [];
    for (const link of await this.page.$$("#downloads a:not([download$='.html'])")) {
      const name = await link.evaluate(({ download }) => download);
      const path = join(this.#downloads, name);
      await link.click();
      const isAlone = () => readdirSync(this.#downloads).length === 1;
      await this.until(() => existsSync(path) && statSync(path).size > 0 && isAlone());
      parts.push([name, readFileSync(path)]);
      rmSync(path);
    }
    return parts;
  }
}
