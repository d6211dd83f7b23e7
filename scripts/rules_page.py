"""Writes docs/rules.md from the installed package's table of rules."""

from itertools import groupby
from pathlib import Path

import onnxtrim

PAGE = Path(__file__).parent.parent / "docs" / "rules.md"
INTRODUCTION = """\
# Rules

<!-- Written by scripts/document-rules. Change the tables in src/rules instead. -->

`onnxtrim --list-rules` and `onnxtrim.list_rules()` give the same list.
`--skip-optimization` and `--enable-optimization` take a rule's name, or one of onnxsim's names for it.

| Tier | When the rule runs |
|---|---|
| default | Unless it is skipped. |
| aggressive | With `--aggressive`, or when it is enabled. |
| by name | Only when it is enabled. |

`--exact` turns off the rules marked *rounds*, and `--no-fused-ops` those marked *fuses*.
"""


def row(rule: onnxtrim.Rule) -> str:
    tier = ", ".join([rule.tier] + ["rounds"] * rule.rounds + ["fuses"] * rule.fuses_op)
    summary = rule.summary.replace("|", r"\|")
    aliases = ", ".join(f"`{name}`" for name in rule.onnxsim_names)
    return f"| `{rule.name}` | {tier} | `{summary}` | {aliases} |\n"


def render() -> str:
    page = INTRODUCTION
    for family, rules in groupby(onnxtrim.list_rules(), lambda rule: rule.family):
        page += f"\n## {family}\n\n| Rule | Tier | Before and after | In onnxsim |\n|---|---|---|---|\n"
        page += "".join(map(row, rules))
    return page


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
