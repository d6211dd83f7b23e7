// What scripts/test-web has prepared.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";

export const inRepository = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
export const modelPath = (name) => inRepository(`build-web/models/${name}`);
export const modelBytes = (name) => readFileSync(modelPath(name));

const scratch = mkdtempSync(join(tmpdir(), "onnxtrim-test-"));
after(() => rmSync(scratch, { recursive: true }));
export const newFolder = () => mkdtempSync(join(scratch, "case-"));

export const NATIVE = inRepository("build/bindings/native/onnxtrim");

export function native(...words) {
  return execFileSync(NATIVE, words, { encoding: "utf8" });
}

// The path of what the native command makes of a model.
export function nativeResult(name, flags = [], outputName = "simplified.onnx") {
  const output = join(newFolder(), outputName);
  native(modelPath(name), output, "--quiet", ...flags);
  return output;
}

export function assertSameBytes(found, path) {
  assert.ok(readFileSync(path).equals(found), `the bytes differ from those of ${path}`);
}
