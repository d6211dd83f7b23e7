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

// Knows quotes and backslashes, and expands nothing. Gives nothing if a quote is left open.
export function splitWords(text) {
  const PART = /'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)|([^\s'"\\]+)/g;
  const WORD = new RegExp(`(?:${PART.source})+`, "g");
  if (text.replace(WORD, "").trim() !== "") return undefined;
  const unquote = (_, single, double, escaped, plain) =>
    single ?? escaped ?? plain ?? double.replace(/\\(["\\$`])/g, "$1");
  return (text.match(WORD) ?? []).map((word) => word.replace(PART, unquote));
}
