"""Writes docs/targets.md from the files of the built-in targets."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "targets.md"
INTRODUCTION = """\
# Targets

<!-- Written by scripts/document-manual. Change the files in src/target/built_in instead. -->

These are the limits that [`--for`](converters.md) knows for each converter or runtime. What is not listed is taken
to work. A target's file is a good start for [your own](converters.md#your-own-target).
"""


def listed(words: Iterable[object]) -> str:
    return ", ".join(map(str, words))


def rules(names: list[str]) -> str:
    return listed(f"`{name}`" for name in names)


def operands(limits: dict[str, Any]) -> str:
    return "; ".join(f"`{name}`: {limit_text(limit, ', ')}" for name, limit in limits.items())


# A key that is missing here is an error, so that no limit goes undocumented.
FACTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "min_opset": ("Lowest opset", str),
    "max_opset": ("Highest opset", str),
    "preferred_opset": ("Opset that it rises to for fused operators", str),
    "max_rank": ("Highest rank", str),
    "static_shapes": ("Dims", lambda _: "All must be fixed"),
    "assume_nonempty": ("Assumes", lambda _: "[No empty batch or sequence](onnxruntime.md#what-it-assumes)"),
    "types": ("Its only types", listed),
    "without_types": ("Types that it lacks", listed),
    "operators": ("Its only operators", listed),
    "without": ("Operators that it lacks", listed),
    "add_rules": ("Rules turned on", rules),
    "skip_rules": ("Rules turned off", rules),
}
LIMITS: dict[str, Callable[[Any], str]] = {
    "min_rank": "rank at least {}".format,
    "max_rank": "rank at most {}".format,
    "types": lambda types: f"only {listed(types)}",
    "without_types": lambda types: f"not {' or '.join(types)}",
    "kept_axes": lambda count: (
        "the first axis keeps its size" if count == 1 else f"the first {count} axes keep their size"
    ),
    "inner": lambda _: "no result is an output of the graph",
    "operands": operands,
    "any_of": lambda choices: "either " + " or ".join(f"({limit_text(choice)})" for choice in choices),
    "values": lambda values: " or ".join(map(str, values)),
    "min": "at least {}".format,
    "max": "at most {}".format,
    "constant": lambda _: "constant",
    "required": lambda _: "given",
    "symmetric": lambda _: "symmetric",
    "absent": lambda _: "left out",
}
HEAD_KEYS = {"version", "name", "source", "source_version", "tested", "comment", "limits"}


def limit_text(limit: dict[str, Any], separator: str = "; ") -> str:
    parts = (LIMITS[key](value) for key, value in limit.items() if key != "comment" and value is not False)
    return separator.join(parts)


def section(path: Path) -> str:
    target = json.loads(path.read_text(encoding="utf-8"))
    state = "It was [tested](converters.md#results)." if target["tested"] else "**It is untested.**"
    text = f"\n## {target['name']}\n\nSource: {target['source']} ({target['source_version']}). {state}"
    text += f" [The file](../{path.relative_to(ROOT).as_posix()}).\n"
    if "comment" in target:
        text += f"\n{target['comment']}\n"
    facts = [(FACTS[key], value) for key, value in target.items() if key not in HEAD_KEYS and value is not False]
    rows = [(title, describe(value)) for (title, describe), value in facts]
    rows += [(f"`{operator}`", limit_text(limit)) for operator, limit in target.get("limits", {}).items()]
    if not rows:
        return f"{text}\nIt has no known limit.\n"
    return f"{text}\n| Subject | Limit |\n|---|---|\n" + "".join(
        f"| {subject} | {limit} |\n" for subject, limit in rows
    )


def render() -> str:
    paths = sorted((ROOT / "src/target/built_in").glob("*.json"))
    contents = listed(f"[{path.stem}](#{path.stem})" for path in paths)
    return f"{INTRODUCTION}\n{contents}\n" + "".join(map(section, paths))


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
