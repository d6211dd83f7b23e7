"""Writes docs/rules.md from the installed package's table of rules."""

import re
from itertools import groupby
from pathlib import Path

import onnxtrim

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "rules.md"
# The folders of src/rules.
SUBJECTS = {
    "cleanup": "Cleanup",
    "shapes": "Shapes",
    "fusion": "Fused operators",
    "arithmetic": "Arithmetic",
    "indexing": "Indexing",
    "layout": "Layout",
    "weights": "Weights",
    "layers": "Other layers",
    "control": "Control flow",
    "runtime": "ONNX Runtime",
    "lowering": "Lowerings",
}
INTRODUCTION = """\
# Rules

<!-- Written by scripts/document-rules. Change the rules in src/rules instead. -->

`onnxtrim --list-rules` and `onnxtrim.list_rules()` give the same list.
`--skip-optimization` and `--enable-optimization` take a rule's name, or one of onnxsim's names for it.

| Tier | When the rule runs |
|---|---|
| default | Unless it is skipped. |
| aggressive | With `--aggressive`, or when it is enabled. |
| by name | Only when it is enabled. |
| lowering | Only on the nodes that a [target](converters.md) refuses, to replace them by ones that it takes. |
| approximate | On those nodes, and only when it is enabled. It changes more than rounding. |

`--exact` turns off the rules marked *rounds*, and `--no-fused-ops` those marked *fuses*.
"""


def row(rule: onnxtrim.Rule) -> str:
    tier = ", ".join([rule.tier] + ["rounds"] * rule.rounds + ["fuses"] * rule.fuses_op)
    summary = rule.summary.replace("|", r"\|")
    aliases = ", ".join(f"`{name}`" for name in rule.onnxsim_names)
    return f"| `{rule.name}` | {tier} | `{summary}` | {aliases} |\n"


def source_files() -> dict[str, Path]:
    """The file of each rule that is a function, from the repository's root."""
    return {
        name: path.relative_to(ROOT)
        for path in ROOT.glob("src/rules/*/*.cc")
        for name in re.findall(r"^RULE\(\s*(\w+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    }


def render() -> str:
    files = source_files()
    if unlisted := files.keys() - {rule.name for rule in onnxtrim.list_rules()}:
        raise LookupError(f"no family's table lists {', '.join(sorted(unlisted))}")
    sections = {folder: f"\n## {title}\n" for folder, title in SUBJECTS.items()}
    for family, members in groupby(onnxtrim.list_rules(), lambda rule: rule.family):
        rules = list(members)
        file = files.get(rules[0].name)  # The driver's own steps have none.
        title = f"[{family}](../{file.as_posix()})" if file else family
        table = "| Rule | Tier | Before and after | In onnxsim |\n|---|---|---|---|\n" + "".join(map(row, rules))
        sections[file.parent.name if file else "cleanup"] += f"\n### {title}\n\n{table}"
    return INTRODUCTION + "".join(sections.values())


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
