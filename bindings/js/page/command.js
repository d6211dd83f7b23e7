// Command lines, as lists of words and as a shell takes them.

// Nothing for no values. A value that looks like a flag is joined to its own.
export function flagWords(flag, values) {
  if (values.some((value) => value.startsWith("-"))) return values.map((value) => `${flag}=${value}`);
  return values.length > 0 ? [flag, ...values] : [];
}

function quoted(word) {
  if (/^[\w./-][\w@+=:,./-]*$/.test(word)) return word;
  // A terminal would act on a control character, even between quotes.
  const escaped = (text) =>
    Array.from(new TextEncoder().encode(text), (byte) => `\\x${byte.toString(16).padStart(2, 0)}`);
  const inner = word
    .replaceAll("'", `'\\''`)
    .replace(/[\p{C}\p{Zl}\p{Zp}]+/gu, (text) => `'$'${escaped(text).join("")}''`);
  return `'${inner}'`;
}

export function commandLine(input, output, flags) {
  // Neither may be taken for a flag or a subcommand.
  const paths = [input, output].map((name) => (/^[^-].*\./s.test(name) ? name : `./${name}`));
  return ["onnxtrim", ...paths, ...flags].map(quoted).join(" ");
}

// What stands between $' and ', as the report writes a name with control characters.
function unescaped(text) {
  const decode = (run) => new TextDecoder().decode(Uint8Array.from(run.split("\\x").slice(1), (x) => parseInt(x, 16)));
  return text.replace(/(?:\\x[\da-f]{2})+|\\(.)/g, (run, letter) => letter ?? decode(run));
}

// Knows quotes and backslashes, and expands nothing. Gives nothing if a quote is left open.
export function splitWords(text) {
  const PART = /\$'((?:\\.|[^'\\])*)'|'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|([^\s'"\\])/g;
  const WORD = new RegExp(`(?:${PART.source})+`, "g");
  if (text.replace(WORD, "").trim() !== "") return undefined;
  const unquote = (_, coded, single, double, escaped, plain) =>
    (coded && unescaped(coded)) ?? single ?? escaped ?? plain ?? double.replace(/\\(["\\$`])/g, "$1");
  return (text.match(WORD) ?? []).map((word) => word.replace(PART, unquote));
}
