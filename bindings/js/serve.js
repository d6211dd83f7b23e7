#!/usr/bin/env node
// Serves the page to this computer alone, or copies its files for another server.
import { copyFileSync, mkdirSync, readdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const USAGE = `Usage: onnxtrim-web [--port N | --copy-to FOLDER]

Serves onnxtrim's page on 127.0.0.1.

  --port N          The port (8765 if left out; 0 takes any free one)
  --copy-to FOLDER  Write the page's static files there instead`;

const TYPES = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".svg": "image/svg+xml",
  ".txt": "text/plain; charset=utf-8",
  ".wasm": "application/wasm",
};

// A worker takes its policy from the header of its script, not from the page.
const SCRIPT_POLICY = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; connect-src 'self'";

// Only an isolated page may run the check on several threads.
const ISOLATION = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };

function fail(message, status = 1) {
  console.error(`onnxtrim-web: ${message}`);
  process.exit(status);
}

// By their paths in the site. Nothing else is ever read.
function siteFiles() {
  const root = dirname(fileURLToPath(import.meta.url));
  const files = new Map();
  for (const folder of ["dist", "page", "src"]) {
    for (const name of readdirSync(join(root, folder)).filter((name) => extname(name) in TYPES))
      files.set(name === "index.html" ? name : `${folder}/${name}`, join(root, folder, name));
  }
  for (const name of ["LICENSE", "THIRD_PARTY_NOTICES"]) files.set(`${name}.txt`, join(root, "dist", name));
  try {
    for (const name of ["ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"])
      files.set(`runtime/${name}`, createRequire(import.meta.url).resolve(`onnxruntime-web/${name}`));
  } catch {
    console.error("onnxruntime-web is not installed, so the page cannot fold rare operators or check results.");
  }
  return files;
}

function copy(files, folder) {
  for (const [path, file] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    copyFileSync(file, join(folder, path));
  }
}

function serve(files, port) {
  const server = createServer(async (request, response) => {
    const path = request.url.split("?")[0].slice(1) || "index.html";
    const file = files.get(path);
    const body = file && (await readFile(file).catch(() => undefined));
    if (!body) return response.writeHead(404).end("Not found\n");
    const type = TYPES[extname(path)];
    if (type === "text/javascript") response.setHeader("Content-Security-Policy", SCRIPT_POLICY);
    // To Firefox, a sandboxed frame is of another origin.
    if (path === "page/report.html") response.setHeader("Cross-Origin-Resource-Policy", "cross-origin");
    response.writeHead(200, { "Content-Type": type, "Cache-Control": "no-cache", ...ISOLATION }).end(body);
  });
  server.on("error", (error) =>
    fail(error.code === "EADDRINUSE" ? `port ${port} is taken; choose another with --port` : error.message),
  );
  server.listen(port, "127.0.0.1", () => {
    const { address, port } = server.address();
    console.log(`Open http://${address}:${port}/ (Ctrl-C stops the server)`);
  });
}

let flags;
try {
  const options = { port: { type: "string" }, "copy-to": { type: "string" }, help: { type: "boolean", short: "h" } };
  flags = parseArgs({ options }).values;
} catch (error) {
  fail(`${error.message} (see --help)`, 2);
}
const { port = "8765", "copy-to": folder, help } = flags;
if (!/^\d+$/.test(port) || Number(port) > 65535) fail(`'${port}' is not a port`, 2);
try {
  if (help) console.log(USAGE);
  else if (folder) copy(siteFiles(), folder);
  else serve(siteFiles(), Number(port));
} catch (error) {
  fail(error.message);
}
