"""The list of rules, in the command, in Python and in the docs."""

from pathlib import Path

import onnxtrim
from scripts import rules_page
from tests.files.command import succeed


def test_the_command_prints_every_rule():
    lines = {line.split()[0]: line for line in succeed("--list-rules").splitlines() if line.startswith(" ")}
    rules = onnxtrim.list_rules()
    assert list(lines) == [rule.name for rule in rules]
    for rule in rules:
        assert all(part in lines[rule.name] for part in (rule.tier, rule.summary, *rule.onnxsim_names))


def test_a_rule_is_described():
    rules = {rule.name: rule for rule in onnxtrim.list_rules()}
    assert rules["drop_identity"] == onnxtrim.Rule(
        "drop_identity", "No-ops", "default", "Identity(x) -> x", ["eliminate_identity"], False, False
    )
    assert rules["drop_whole_slice"].onnxsim_names == []
    assert rules["drop_monotone_before_argmax"].tier == "by name"


def test_every_rule_has_a_test_file():
    files = {path.stem for path in (Path(__file__).parent / "rules").glob("*.txt")}
    assert {rule.name for rule in onnxtrim.list_rules()} - files == set()


def test_the_page_is_current():
    assert rules_page.PAGE.read_text(encoding="utf-8") == rules_page.render(), "run scripts/document-rules"
