"""The HTML report, and names that try to be more than text."""

import itertools
import json
import re
from pathlib import Path

import onnx.parser
import pytest
from onnx import helper

import onnxtrim
from tests.files.command import refuse, run, succeed
from tests.files.models import DOMAIN, model_of, save

pytestmark = pytest.mark.usefixtures("folder")

HOSTILE = [
    "</script><script>document.title = 'hacked'</script>",
    "<img src=x onerror=\"document.title = 'hacked'\">",
    "<!--<script>",
    "\"'`\\ ${1} {} &amp; 日本語",
    "\x1b[2J\nsecond line\u202e",
]


def hostile_model(length):
    names = ["x", *HOSTILE, *(f"t{index}" for index in range(length - len(HOSTILE)))]
    nodes = [helper.make_node("Identity", [a], [b], name=b) for a, b in itertools.pairwise(names)]
    return model_of([*nodes, helper.make_node(HOSTILE[1], [names[-1]], ["y"], name=HOSTILE[4], domain=DOMAIN)])


def test_names_cannot_steer_a_terminal_or_break_json():
    model = hostile_model(10).SerializeToString().replace(b"t3", b"\xff\xfe")
    save(model)
    for command in (["in.onnx", "out.onnx", "--graph-diff", "--explain"], ["info", "in.onnx"]):
        printed = succeed(*command)
        assert "\\x1b[2J\\x0asecond line" in printed
        assert all(line.isprintable() for line in printed.split("\n"))
        assert json.loads(succeed(*command, "--json"))


def data_of(path):
    page = Path(path).read_text(encoding="utf-8")
    return json.loads(re.search(r'type="application/json">([^<]*)</script>', page)[1])


def test_the_page_holds_its_data_as_json_alone():
    succeed(save(hostile_model(10)), "out.onnx", "--report", "report.html")
    assert data_of("report.html")["drawings"][0]["nodes"][0][:2] == ["Identity", HOSTILE[0]]
    page = Path("report.html").read_text(encoding="utf-8")
    assert re.findall(r"\w+://[^\"]*", page) == ["http://www.w3.org/2000/svg"]
    assert "Permission is hereby granted" in page


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["in.onnx", "out.onnx", "--report", "in.onnx"], 2, "ends in .html"),
        (["in.onnx", "out.html", "--report", "./out.html"], 1, "names a model"),
        (["in.onnx", "out.onnx", "--report", "missing/report.html"], 1, "missing"),
        (["info", "in.onnx", "--report", "missing/report.html"], 1, "missing"),
        (["diff", "in.onnx", "b.html", "--report", "b.html"], 1, "names a model"),
    ],
)
def test_a_bad_place_for_the_page_is_refused_first(arguments, status, cause):
    save(hostile_model(10))
    assert cause in refuse(*arguments, status=status)


CACHE = """<ir_version: 8, opset_import: ["" : 17]>
    main (bool c, float[batch, past, 4] cache, float[batch, seq, 4] x) => (float[batch, total, 4] y) {
      keys_joined = Concat<axis = 1>(cache, x)
      keys_sizes = Shape(keys_joined)
      y = If(c) <then_branch = yes () => (float[?, ?, 4] keys_inner) { keys_inner = Relu(keys_joined) },
                 else_branch = no () => (float[?, ?, 4] other) { other = Neg(keys_joined) }>
    }"""


def test_inner_tensors_are_listed_with_their_shapes():
    save(onnx.parser.parse_model(CACHE))
    assert [" ".join(line.split()) for line in succeed("info", "in.onnx", "--tensors", "k*_*ne").splitlines()] == [
        "Tensors:",
        "Concat float[batch, past + seq, 4] keys_joined",
        "Relu float[batch, past + seq, 4] keys_inner in y.then_branch",
    ]
    assert "No computed tensor" in succeed("info", "in.onnx", "--tensors", "joined*keys")
    found = onnxtrim.info("in.onnx", tensors=["sizes", "joined"], set_dims={"past": 3, "seq": 2})["tensors"]
    assert [(tensor["name"], tensor["type"]) for tensor in found] == [
        ("keys_joined", "float[batch, 5, 4]"),
        ("keys_sizes", "int64[3]"),
    ]


def test_the_original_is_drawn_as_it_was_read():
    model = onnx.parser.parse_model(CACHE)
    onnxtrim.simplify(model, outputs=["keys_sizes"], set_dims={"seq": 2}, report="run.html")
    data = data_of("run.html")
    assert [node[0] for node in data["drawings"][0]["nodes"]] == ["Concat", "Shape", "If", "Relu", "Neg"]
    assert ["keys_sizes", "int64[3]", "[batch, past + seq, 4]", 0, False, ""] in data["drawings"][0]["values"]
    assert data["flags"] == ["--set-dim", "seq=2", "--outputs", "keys_sizes"]


def test_two_models_get_a_page_with_their_verdict():
    save(onnx.parser.parse_model(CACHE))
    Path("other.onnxtxt").write_text(CACHE.replace("cache, x)", "x, cache)"))
    succeed("diff", "in.onnx", "other.onnxtxt", "--report", "diff.html")
    assert run("check", "in.onnx", "other.onnxtxt", "--report", "check.html").returncode == 1
    assert "check" not in data_of("diff.html")
    assert data_of("check.html")["check"]["verdict"] == "failed"


def test_pytorchs_modules_are_scopes():
    model = hostile_model(10)
    scopes = "['', 'layers.0', 'layers.0.mlp', 'gelu']"
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    model.graph.node[1].name = "net/conv/BiasAdd;net/conv/Conv2D"
    onnxtrim.info(model, report="model.html")
    assert [node[2] for node in data_of("model.html")["drawings"][0]["nodes"][:2]] == ["layers.0/mlp", "net/conv"]
