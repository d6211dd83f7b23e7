// Starts the system's Chromium or Firefox, headless and with no background networking.
import { execFileSync } from "node:child_process";
import puppeteer from "puppeteer-core";

const COMMANDS = { chromium: process.env.CHROMIUM ?? "chromium", firefox: process.env.FIREFOX ?? "firefox-esr" };

const SETTINGS = {
  chromium: {
    browser: "chrome",
    pipe: true,
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
      ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
    ],
  },
  firefox: {
    browser: "firefox",
    extraPrefsFirefox: {
      "app.normandy.enabled": false,
      "browser.region.update.enabled": false,
      "media.gmp-manager.updateEnabled": false,
      "network.captive-portal-service.enabled": false,
      "network.connectivity-service.enabled": false,
      "network.dns.disabled": true,
      "network.proxy.type": 0,
      "network.trr.mode": 5,
    },
  },
};

// `name` is "chromium" or "firefox". The result is empty if that is not installed.
export function pathOfBrowser(name) {
  return execFileSync("sh", ["-c", 'command -v "$0" || true', COMMANDS[name]], { encoding: "utf8" }).trim();
}

// `downloads` is the folder that they go to, and `args` are further flags of the browser.
export function launch(name, { downloads, args = [] } = {}) {
  const settings = { ...SETTINGS[name], args: [...(SETTINGS[name].args ?? []), ...args] };
  if (downloads && name === "chromium") settings.downloadBehavior = { policy: "allow", downloadPath: downloads };
  if (downloads && name === "firefox") {
    const saving = { "browser.download.dir": downloads, "browser.download.folderList": 2 };
    settings.extraPrefsFirefox = { ...settings.extraPrefsFirefox, ...saving };
  }
  return puppeteer.launch({ ...settings, executablePath: pathOfBrowser(name), timeout: 120_000 });
}
