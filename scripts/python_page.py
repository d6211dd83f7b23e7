"""Writes docs/python.md from the signatures and docstrings in the package's source."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "python.md"
PACKAGE = ROOT / "bindings" / "python" / "onnxtrim"
INTRODUCTION = """\
# Python reference

<!-- Written by scripts/document-manual. Change the docstrings in bindings/python/onnxtrim instead. -->

[Simplify a model](usage.md#from-python) has an example, and [Options](options.md) the flag for each keyword.
A `Model` is a `ModelProto`, its bytes, or a `Path`, which is a string or an `os.PathLike`.
"""


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    default: str
    meaning: str
    is_positional: bool


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def prose(definition: ast.FunctionDef | ast.ClassDef | ast.Module) -> str:
    return (ast.get_docstring(definition) or "").partition("\n\nArgs:")[0]


def parameters(function: ast.FunctionDef) -> list[Parameter]:
    described = (ast.get_docstring(function) or "").partition("\n\nArgs:")[2]
    meanings = dict(re.findall(r"^    (\w+): (.*)", re.sub(r"\n {8}", " ", described), re.MULTILINE))
    given = function.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + [*given.defaults, *given.kw_defaults]
    return [
        Parameter(
            argument.arg,
            ast.unparse(argument.annotation),
            ast.unparse(default) if default else "",
            meanings.get(argument.arg, ""),
            argument in given.args,
        )
        for argument, default in zip(given.args + given.kwonlyargs, defaults, strict=True)
        if argument.annotation
    ]


def signature(name: str, function: ast.FunctionDef, spelled: list[Parameter], has_more: bool) -> str:
    def word(each: Parameter) -> str:
        return f"{each.name}: {each.type}" + (f" = {each.default}" if each.default else "")

    keywords = [word(each) for each in spelled if not each.is_positional] + ["..."] * has_more
    words = [word(each) for each in spelled if each.is_positional] + ["*"] * bool(keywords) + keywords
    arguments = ", ".join(words)
    if len(arguments) > 80:
        arguments = "".join(f"\n    {each}," for each in words) + "\n"
    result = ast.unparse(function.returns) if function.returns else "None"
    return f"{name}({arguments})" + ("" if result == "None" else f" -> {result}")


def function_text(name: str, function: ast.FunctionDef, options: list[Parameter]) -> str:
    """A keyword that is one of `options`, which are simplify()'s, is only named."""
    own = parameters(function)
    known = {(option.name, option.type, meaning) for option in options for meaning in (option.meaning, "")}
    shared = [each.name for each in own if not each.is_positional and (each.name, each.type, each.meaning) in known]
    described = [each for each in own if each.meaning and each.name not in shared]
    spelled = [each for each in own if each.is_positional or not (each.meaning or each.name in shared)]
    parts = [f"```python\n{signature(name, function, spelled, len(spelled) < len(own))}\n```", prose(function)]
    if described:
        rows = [[code(each.name), code(each.type), code(each.default), each.meaning] for each in described]
        parts.append(table(["Parameter", "Type", "Default", "Meaning"], rows).rstrip())
    if len(shared) > len(options) / 2:
        parts.append("It takes the keywords of [`simplify`](#simplify).")
    elif shared:
        parts.append(f"It takes these keywords of [`simplify`](#simplify): {', '.join(map(code, shared))}.")
    return "\n\n".join(part for part in parts if part)


def class_text(definition: ast.ClassDef, lines: list[str]) -> str:
    parts = [prose(definition)]
    if definition.bases:
        parts[0] += f" It derives from {' and '.join(code(ast.unparse(base)) for base in definition.bases)}."
    rows = []
    for member in definition.body:
        if isinstance(member, ast.AnnAssign):
            comment = lines[member.lineno - 1].partition("  # ")[2]
            rows.append([code(ast.unparse(member.target)), code(ast.unparse(member.annotation)), comment])
        elif isinstance(member, ast.FunctionDef) and member.name == "__init__":
            parts.insert(0, function_text(definition.name, member, []))
            attributes = re.findall(r"^ +self\.(\w+)", ast.unparse(member), re.MULTILINE)
            parts.append(f"Its attributes are {', '.join(map(code, attributes))}.")
    if rows:
        parts.append(table(["Field", "Type", "Notes"], rows).rstrip())
    return "\n\n".join(parts)


def exported_names(module: str) -> list[str]:
    listed = re.search(r"^__all__ = (\[.*?\])", (PACKAGE / module).read_text(encoding="utf-8"), re.M | re.S)
    assert listed
    return list(ast.literal_eval(listed[1]))


def sections(names: list[str], modules: list[str]) -> dict[str, str]:
    """The text for each name, in the order of the source. The first module that defines a name counts."""
    texts: dict[str, str] = {}
    options: list[Parameter] = []
    for module in modules:
        source = (PACKAGE / module).read_text(encoding="utf-8")
        for definition in ast.parse(source).body:
            name = getattr(definition, "name", "")
            if name not in names or name in texts:
                continue
            if isinstance(definition, ast.ClassDef):
                texts[name] = class_text(definition, source.splitlines())
            elif isinstance(definition, ast.FunctionDef):
                # The keywords of slim() are onnxslim's, even where simplify() has one of the same name.
                texts[name] = function_text(name, definition, [] if name == "slim" else options)
                if name == "simplify":
                    options = parameters(definition)
    if missing := [name for name in names if name not in texts and not name.isupper()]:
        raise LookupError(f"no listed module defines {', '.join(missing)}")
    return texts


def render() -> str:
    modules = ["_functions.py", "_slim.py", "_steps.py", "_schemas.py", "__init__.py", "_api.py", "_errors.py"]
    package = sections(exported_names("__init__.py"), modules)
    chapters = {
        "Functions": {name: text for name, text in package.items() if name.islower()},
        "Results": {name: text for name, text in package.items() if not name.islower() and "It derives" not in text},
        "Exceptions": {name: text for name, text in package.items() if "It derives" in text},
        "`onnxtrim.model_info`": sections(exported_names("model_info.py"), ["model_info.py"]),
    }
    contents = [
        [title, ", ".join(f"[`{name}`](#{name.lower()})" for name in texts)] for title, texts in chapters.items()
    ]
    page = f"{INTRODUCTION}\n{table(['Part', 'Names'], contents)}"
    for title, texts in chapters.items():
        page += f"\n## {title}\n" + "".join(f"\n### `{name}`\n\n{text}\n" for name, text in texts.items())
    return page


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
