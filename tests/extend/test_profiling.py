"""--profile, --ort-profile and --merge-ort-profile."""

import json
import os
from pathlib import Path

import pytest

import onnxtrim
from tests.files.command import listing, refuse, run, succeed
from tests.files.models import save
from tests.harness.text_models import text_model

# Only ONNX Runtime can fold the Det.
MODEL = text_model(
    "g (float[N] x) => (float[N] y) <float[2, 2] m = {1, 2, 3, 5}> { d = Det(m)  t = Identity(x)  y = Pow(t, d) }"
)


@pytest.fixture(autouse=True)
def _model_file(folder):
    save(MODEL)


def events(path, category):
    return [event for event in json.loads(Path(path).read_text())["traceEvents"] if event.get("cat") == category]


def test_the_trace_has_nested_stages_with_their_costs():
    printed = succeed("in.onnx", "out.onnx", "1", "--profile", "trace.json")
    whole, *parts = events("trace.json", "fixed_point")
    assert (whole["name"], whole["args"]["depth"]) == ("Simplify", 0)
    names = {part["name"] for part in parts}
    assert names >= {"Read", "Pipeline", "InferShapes", "Optimize", "OrtSession", "Check", "Write"}
    for part in parts:
        assert whole["ts"] <= part["ts"] <= part["ts"] + part["dur"] <= whole["ts"] + whole["dur"]
        costs = part["args"]
        assert 0 < max(costs["begin_rss_mb"], costs["end_rss_mb"]) <= costs["peak_rss_mb"]
        assert costs["peak_rss_mb"] <= whole["args"]["peak_rss_mb"]
        assert 0 <= costs["cpu_ms"] <= whole["args"]["cpu_ms"]
    trace = json.loads(Path("trace.json").read_text())
    assert any(event["ph"] == "C" and event["args"]["rss_mb"] > 0 for event in trace["traceEvents"])
    assert trace["rules"]["fold_constants"]["changes"] == 1
    assert {line.split()[0] for line in printed.splitlines() if line} >= {*names, "fold_constants"}


def test_profiling_changes_nothing_and_is_off_by_default(capsys):
    plain = onnxtrim.simplify(MODEL)
    assert (capsys.readouterr().out, listing()) == ("", ["in.onnx"])
    assert onnxtrim.simplify(MODEL, profile="") == plain
    assert "InferShapes" in capsys.readouterr().out
    assert listing() == ["in.onnx", "onnxtrim_profile.json"]


def test_the_runtime_writes_a_trace_for_each_session():
    printed = succeed("in.onnx", "out.onnx", "1", "--ort-profile", "ort")
    traces = list(Path().glob("ort_*.json"))
    assert len(traces) >= 3  # The fold, and both models of the check.
    assert all(json.loads(trace.read_text()) and trace.name in printed for trace in traces)
    assert len(listing()) == len(traces) + 2


def test_merging_puts_the_runtimes_events_in_their_stage_and_leaves_no_other_file():
    onnxtrim.simplify(MODEL, merge_ort_profile=True)
    assert listing() == ["in.onnx", "onnxtrim_profile.json"]
    (session,) = [event for event in events("onnxtrim_profile.json", "fixed_point") if event["name"] == "OrtSession"]
    merged = events("onnxtrim_profile.json", "onnxruntime")
    assert any(event["args"].get("op_name") == "Det" for event in merged)
    assert all(session["ts"] <= event["ts"] <= session["ts"] + session["dur"] for event in merged)


@pytest.mark.parametrize(
    ("variables", "written", "prints"),
    [
        ({"ONNXSIM_PROFILE": "On", "ONNXSIM_PROFILE_INTERVAL_MS": "1"}, ["onnxtrim_profile.json"], True),
        ({"ONNXSIM_PROFILE": "p.json"}, ["p.json"], True),
        ({"ONNXSIM_PROFILE": "0"}, [], False),
        ({"ONNXSIM_MERGE_ORT_PROFILE": "1"}, ["onnxtrim_profile.json"], True),
        ({"ONNXSIM_PROFILE_PASS_PHASES": "1"}, [], True),
    ],
)
def test_variables_stand_in_for_the_flags(variables, written, prints):
    printed = succeed("in.onnx", "in.onnx", env={**os.environ, **variables})
    assert (listing(), "Peak MiB" in printed) == (["in.onnx", *written], prints)


def test_python_reads_the_variables_and_its_parameters_win(monkeypatch):
    monkeypatch.setenv("ONNXSIM_PROFILE", "variable.json")
    monkeypatch.setenv("ONNXSIM_ORT_PROFILE", "ort")
    onnxtrim.simplify(MODEL, profile=Path("parameter.json"))
    assert [name.split("_")[0] for name in listing()] == ["in.onnx", "ort", "parameter.json"]


def test_json_output_stays_json():
    result = run("in.onnx", "out.onnx", "--json", "--profile")
    assert json.loads(result.stdout)["rules_fired"]
    assert "Peak MiB" in result.stderr


def test_a_mistake_shows_before_anything_is_written():
    assert "names a model" in refuse("--profile", "in.onnx", "out.onnx", "3")
    assert "names a model" in refuse("in.onnx", "out", "--profile", "./out")
    assert "no folder" in refuse("in.onnx", "out.onnx", "--profile", "missing/trace.json")
    assert "no folder" in refuse("in.onnx", "out.onnx", "--ort-profile", "missing/ort")
    bad_interval = {**os.environ, "ONNXSIM_PROFILE_INTERVAL_MS": "0"}
    assert "INTERVAL_MS" in refuse("in.onnx", "out.onnx", "--profile", env=bad_interval)
