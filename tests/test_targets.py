"""The format of a target, the limits that it sets, and the list of what it refuses."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxtrim
from tests.files.command import refuse, run, succeed
from tests.harness.text_models import operators, simplified, text_model

HARD_SWISH = "g (float[N] x) => (float[N] y) { y = HardSwish (x) }"
DETERMINANT = "g (float[2, 2] x) => (float y) { a = Relu (x)  d = Det (a)  y = Cos (d) }"


def target(**keys):
    return json.dumps({"version": 1, **keys})


def operand(op, name, **limits):
    return {"limits": {op: {"operands": {name: limits}}}}


def remaining(model, keys, **options):
    return onnxtrim.predict_refusals(model, converter=target(**keys), **options).remaining


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "it is not JSON"),
        ("{}", 'needs the key "version"'),
        ('{"version": 2, "new": 1}', "up to version 1"),
        ('{"version": 1, "without": [], "without": []}', "'without' is given twice"),
        (target(max_rnak=4), "no key 'max_rnak' .did you mean 'max_rank'"),
        (target(max_rank="4"), "max_rank: expected a whole number"),
        (target(max_opset=3), "max_opset: expected a whole number from 7"),
        (target(without="Erf"), "without: expected a list"),
        (target(operators=["Einsun"]), "no operator 'Einsun' .did you mean 'Einsum'"),
        (target(types=["float32"]), "no type 'float32'"),
        (target(skip_rules=["fuse_gleu"]), "no rule named 'fuse_gleu' .did you mean 'fuse_gelu'"),
        (target(**operand("Conv", "B", absent=True, required=True)), "B: it cannot be both absent and required"),
        (target(**operand("Slice", "step")), "limits.Slice.operands.step: .* .did you mean 'steps'"),
        (target(**operand("Slice", "steps", value=1)), "steps: there is no key 'value'"),
    ],
)
def test_a_fault_in_a_target_is_named(text, message):
    with pytest.raises(onnxtrim.InvalidOptionError, match=message):
        onnxtrim.simplify(text_model(HARD_SWISH), converter=text)


@pytest.mark.parametrize(
    ("node", "keys", "reason"),
    [
        ("Cos (x)", {"operators": ["Sin"]}, "the target lacks this operator"),
        ("Cos (x)", {"operators": ["Cos"], "comment": "any"}, None),
        ("plugin.Op (x)", {"without": ["plugin.*"]}, "the target lacks this operator"),
        ("plugin.Op (x)", {"without": ["plugin.Other"]}, None),
        ("Cos (x)", {"max_rank": 1}, "it has rank 2, and the limit is 1"),
        ("Cos (x)", {"limits": {"Cos": {"min_rank": 3}}}, "it has rank 2, and the least is 3"),
        ("Cos (x)", {"types": ["float16"]}, "the target lacks it for type float"),
        ("Cos (x)", {"types": ["float16"], "limits": {"Cos": {"types": ["float"]}}}, None),
        ("Pad (x, pads)", {"without_types": ["int64"]}, None),
        ("Pad (x, pads)", operand("Pad", "pads", min=0), "its 'pads' is below 0"),
        ("Pad (x, pads)", operand("Pad", "mode", values=["edge"]), "its 'mode' has the value 'constant'"),
        ("Pad (x, pads)", operand("Pad", "constant_value", absent=True), None),
        ("Pad (x, pads, s)", operand("Pad", "constant_value", absent=True), "its 'constant_value' is given"),
        ("Pad (x, pads, s)", operand("Pad", "constant_value", constant=True), "its 'constant_value' is not constant"),
        ("Max (x, s)", operand("Max", "data_0", min_rank=1), "its 'data_0' has rank 0"),
        ("Elu <alpha = 0.2> (x)", operand("Elu", "alpha", values=[0.2], max=0.2), None),
        ("Elu <alpha = 0.3> (x)", operand("Elu", "alpha", max=0.2), "its 'alpha' is above 0.2"),
        ("Elu (x)", operand("Elu", "alpha", required=True), "its 'alpha' is left out"),
        ("Clip (x, s)", operand("Clip", "min", required=True), None),
        ("Clip (x, s)", operand("Clip", "max", required=True), "its 'max' is left out"),
        ('Clip (x, "", s)', operand("Clip", "min", required=True), "its 'min' is left out"),
        ("Pad (x, pads)", operand("Pad", "pads", symmetric=True), "its 'pads' is not symmetric"),
        ("Pad (x, pads)", {"limits": {"Pad": {"kept_axes": 2}}}, None),
        ("Cos (x)", {"limits": {"Cos": {"inner": True}}}, "it gives an output of its graph"),
        ("Cos (x)", {"limits": {"Cos": {"any_of": [{"min_rank": 3}, {"types": ["float"]}]}}}, None),
        (
            "Cos (x)",
            {"limits": {"Cos": {"any_of": [{"min_rank": 3}, {"max_rank": 1}]}}},
            "it has rank 2, and the least is 3",
        ),
    ],
)
def test_a_limit(node, keys, reason):
    text = f"g (float[2, 3] x, float s) => (float[2, 3] y) <int64[4] pads = {{0, 1, 0, -1}}> {{ y = {node} }}"
    model = text_model(text, '"" : 18, "plugin" : 1')
    refused = onnxtrim.predict_refusals(model, converter=target(**keys)).refused
    assert [refusal.reason for refusal in refused] == ([reason] if reason else [])


def test_an_operand_may_be_an_attribute_or_an_input():
    old = text_model("g (float[2, 3] x) => (float[2] y) { y = ReduceMax <axes = [1], keepdims = 0> (x) }", '"" : 13')
    new = text_model("g (float[2, 3] x) => (float[2] y) <int64[1] a = {1}> { y = ReduceMax <keepdims = 0> (x, a) }")
    for model in old, new:
        [refusal] = onnxtrim.predict_refusals(model, converter=target(**operand("ReduceMax", "axes", max=0))).refused
        assert refusal.reason == "its 'axes' is above 0"


def test_slices_that_give_outputs_do_not_become_a_split_again():
    model = text_model("g (float[2, 6] x) => (float[2, 3] y, float[2, 3] z) { y, z = Split <axis = 1> (x) }", '"" : 13')
    result, report = onnxtrim.simplify_with_report(model, converter=target(limits={"Split": {"inner": True}}))
    assert operators(result.graph) == ["Slice", "Slice"]
    assert report.rules_fired["lower_split"] == 1


@pytest.mark.parametrize(("attributes", "helps"), [("", True), ("antialias = 1, ", False)])
def test_pinning_is_advised_only_where_a_lowering_needs_sizes(attributes, helps):
    model = text_model(f"""g (float[1, 1, H, W] x) => (float[1, 1, ?, ?] y) <float[4] s = {{1, 1, 2, 2}}> {{
      y = Resize <{attributes}mode = "linear"> (x, "", s)
    }}""")
    [refusal] = onnxtrim.predict_refusals(model, converter=target(without=["Resize"])).remaining
    assert ("Pinning" in refusal.remedy) == helps


def test_int32_io_is_the_remedy_for_an_int64_input():
    model = text_model("g (int64[N] ids) => (float[N] y) <float[3] table = {1, 2, 4}> { y = Gather (table, ids) }")
    narrow = target(without_types=["int64"])
    [refusal] = onnxtrim.simplify_with_report(model, converter=narrow)[1].target.remaining
    assert "int32_io" in refusal.remedy
    assert onnxtrim.simplify_with_report(model, converter=narrow, int32_io=True)[1].target.remaining == []


@pytest.mark.parametrize(("opset", "wanted"), [(11, 13), (14, 14)])
def test_a_model_rises_to_the_least_opset(opset, wanted):
    model = text_model("g (float[N] x) => (float[N] y) { y = Cos (x) }", f'"" : {opset}')
    result, report = onnxtrim.simplify_with_report(model, converter=target(min_opset=13))
    assert result.opset_import[0].version == wanted
    assert any("changes nothing" in note for note in report.notes) == (opset == wanted)


@pytest.mark.parametrize("is_alternative", [False, True])
def test_the_required_lists_of_a_window_are_written_out(is_alternative):
    model = text_model("g (float[1, 1, 5] x, float[1, 1, 2] w) => (float[1, 1, 4] y) { y = Conv (x, w) }")
    wanted = {"dilations": [1], "kernel_shape": [2], "pads": [0, 0], "strides": [1]}
    limits = {"operands": {name: {"required": True} for name in wanted}}
    converter = target(
        limits={"Conv": {"any_of": [{"operands": {"group": {"min": 2}}}, limits]} if is_alternative else limits}
    )
    [conv] = onnxtrim.simplify(model, converter=converter)[0].graph.node
    assert {attribute.name: attribute.ints for attribute in conv.attribute} == wanted


@pytest.mark.parametrize(
    ("indices", "attributes", "may_repeat"),
    [
        ("i = Identity (given)", "axis = 1", True),
        ("i = Identity (given)", 'axis = 1, reduction = "add"', False),
        ("v, i = TopK (x, k)", "axis = 1", False),
        ("v, i = TopK (x, k)", "axis = 0", True),
        ("i = Constant <value = int64[3, 2] {0, 1, 1, 0, -1, 0}> ()", "axis = 1", False),
        ("i = Constant <value = int64[3, 2] {0, 1, 1, 0, -1, 2}> ()", "axis = 1", True),
    ],
)
def test_a_scatter_whose_indices_may_repeat_needs_the_users_word(indices, attributes, may_repeat):
    model = text_model(f"""g (float[3, 3] x, int64[3, 2] given, float[3, 2] u) => (float[3, 3] y)
      <int64[1] k = {{2}}> {{
      {indices}  y = ScatterElements <{attributes}> (x, i, u)
    }}""")
    remedies = [refusal.remedy for refusal in remaining(model, {"without": ["ScatterElements"]})]
    assert ["lower_scatter_assuming_distinct" in remedy for remedy in remedies] == [True] * may_repeat


QUANTIZED_RESIDUAL = """g (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y) <float s = {0.5}, int8[1, 1, 1, 1] k = {3}> {
  w = DequantizeLinear (k, s)  c = Conv (x, w)  q = QuantizeLinear (c, s)  d = DequantizeLinear (q, s)  y = Add (d, x)
}"""


@pytest.mark.parametrize("aggressive", [False, True])
def test_rknn_keeps_a_model_quantized(aggressive):
    model = text_model(QUANTIZED_RESIDUAL)
    result, report = onnxtrim.simplify_with_report(model, converter="rknn", aggressive=aggressive)
    assert operators(result.graph) == ["DequantizeLinear", "Conv", "Clip", "QuantizeLinear", "DequantizeLinear", "Add"]
    assert report.rules_fired["clip_before_quantize"] == 1
    assert not any("float arithmetic" in note for note in report.notes)


@pytest.mark.parametrize("converter", ["coreml", "ncnn", "onnx2torch"])
def test_a_note_tells_of_lost_quantization_and_how_to_keep_it(converter):
    model = text_model(QUANTIZED_RESIDUAL)
    result, report = onnxtrim.simplify_with_report(model, converter=converter)
    assert "DequantizeLinear" not in operators(result.graph)
    [note] = [note for note in report.notes if "became float arithmetic" in note]
    kept, _ = onnxtrim.simplify(model, converter=converter, skipped_optimizers=re.findall(r"lower_\w+", note))
    assert operators(kept.graph) == operators(model.graph)


def test_no_rule_brings_in_what_the_target_lacks():
    model = text_model("g (float[N] x) => (float[N] y) { g = HardSigmoid <alpha = 0.16666667> (x)  y = Mul (x, g) }")
    assert operators(simplified(model).graph) == ["HardSwish"]
    _, report = onnxtrim.simplify_with_report(model, without=["HardSwish"])
    assert report.rules_fired == {}


def test_a_refused_node_is_still_simplified():
    model = text_model("""g (float[2, 3, 4] x) => (float[3, 4, 2] y) {
        t = Transpose <perm = [1, 0, 2]> (x)  y = Transpose <perm = [0, 2, 1]> (t) }""")
    result, _ = onnxtrim.simplify_with_report(model, converter=target(operators=[]))
    assert operators(result.graph) == ["Transpose"]


def test_functions_are_lowered_too():
    call = "g (float[N] x) => (float[N] y) { y = own.F (x) }"
    body = '<domain: "own", opset_import: ["" : 18]> F (a) => (b) { b = HardSwish (a) }'
    result = simplified(text_model(f"{call}\n{body}", '"" : 18, "own" : 1'), without=["HardSwish", "HardSigmoid"])
    assert not result.functions
    assert "Clip" in operators(result.graph)


def test_the_ceiling_only_takes_an_opset_down():
    def opset(ceiling, **options):
        return (
            simplified(text_model(HARD_SWISH), converter=target(max_opset=ceiling), **options).opset_import[0].version
        )

    assert (opset(13), opset(21), opset(13, target_opset_version=15)) == (13, 18, 15)


def test_an_opset_out_of_reach_is_listed():
    result, report = onnxtrim.simplify_with_report(text_model(DETERMINANT), converter=target(max_opset=9))
    assert result.opset_import[0].version == 11
    assert [r.reason for r in report.target.remaining] == [
        "it has opset 11, and the limit is 9",
        "the target lacks this operator",
    ]
    assert any("cannot convert" in note for note in report.notes)


def test_the_remedy_names_the_tensors_to_cut_at():
    model = text_model(DETERMINANT)
    [refusal] = remaining(model, {"without": ["Det"]})
    assert refusal.remedy == "No lowering applies. The model can end at 'a' with outputs, or start at 'd' with inputs."
    assert remaining(model, {"without": ["Det"]}, outputs=["a"]) == []


def test_the_remedy_names_only_tensors_of_the_original():
    model = text_model("""g (float[2, 2] x) => (float y) <bool yes = {1}> {
      a = Relu (x)
      d = If (yes) <then_branch = one () => (float u) { s = Sin (a)  t = Det (s)  u = Tanh (t) },
                    else_branch = two () => (float v) { v = Det (a) }>
      e = Cos (d)  y = Neg (e)
    }""")
    [refusal] = remaining(model, {"without": ["Det"]})
    assert refusal.remedy.endswith("The model can end at 'a' with outputs, or start at 'e' with inputs.")
    assert remaining(model, {"without": ["Det"]}, inputs=["e"]) == []


def test_a_lowering_that_the_target_skips_is_not_recommended():
    model = text_model("g (float[N] x) => (float[N] y) { y = Neg (x) }")
    [refusal] = remaining(model, {"without": ["Neg"], "skip_rules": ["lower_neg"]})
    assert refusal.remedy == "lower_neg would lower it, but the target skips that rule."


def test_the_remedy_names_the_input_that_decides_an_if():
    model = text_model("""g (float[N] x, int64 rate) => (float[N] y) <int64 usual = {16000}> {
        c = Equal (rate, usual)
        y = If (c) <then_branch = t () => (float[N] a) { a = Cos (x) },
                    else_branch = e () => (float[N] b) { b = Sin (x) }> }""")
    [refusal] = remaining(model, {"without": ["If"]})
    assert refusal.remedy == "Fix 'rate' with set_inputs, which decides it."
    assert remaining(model, {"without": ["If"]}, set_inputs={"rate": 16000}) == []


def test_the_remedy_names_the_dims_to_pin():
    model = text_model("g (float[2, N] x) => (int64[2] y) { y = Shape (x) }")
    keys = {"static_shapes": True, "without": ["Shape"]}
    whole, node = remaining(model, keys)
    assert whole.reason == "its shapes are not static in 'x' dim 1"
    assert node.remedy.startswith("It follows from sizes, so pin 'x' dim 1 with")
    assert remaining(model, keys, set_dims={"N": 3}) == []


def test_a_shape_that_follows_the_data_is_not_static():
    [refusal] = remaining(text_model("g (float[3] x) => (int64[1, ?] y) { y = NonZero (x) }"), {"static_shapes": True})
    assert (refusal.op_type, refusal.reason) == ("NonZero", "the shape of its result is not static")


def test_rounding_before_a_jump_needs_the_users_word():
    model = text_model("g (float[N] x) => (float[N] y) { h = HardSwish (x)  y = Floor (h) }")
    keys, rules = {"without": ["HardSwish", "HardSigmoid"]}, ["lower_hard_swish", "lower_hard_sigmoid"]
    [refusal] = remaining(model, keys)
    assert refusal.remedy.startswith(f"extra_optimizers={json.dumps(rules)} lowers it")
    assert remaining(model, keys, extra_optimizers=rules) == []


def test_an_option_that_keeps_a_lowering_off_is_named():
    with pytest.raises(onnxtrim.InvalidOptionError, match="lower_hard_swish would lower it, but exact=True leaves"):
        onnxtrim.simplify(text_model(HARD_SWISH), without=["HardSwish"], exact=True)


def test_a_target_may_be_a_path_object(tmp_path):
    (tmp_path / "board.json").write_text(target(name="board"))
    assert onnxtrim.predict_refusals(text_model(HARD_SWISH), converter=tmp_path / "board.json").name == "board"
    _, report = onnxtrim.simplify_with_report(text_model(HARD_SWISH), converter=tmp_path / "board.json")
    assert report.target.name == "board"


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(text_model(DETERMINANT), "det.onnx")
    onnx.save(text_model(HARD_SWISH), "swish.onnx")
    Path("board.json").write_text(target(without=["Det", "HardSwish"]))

    assert "cannot lower Det node" in refuse("det.onnx", "out.onnx", "--without", "Det")
    assert "it has rank 2, and the limit is 1" in refuse("det.onnx", "out.onnx", "--max-rank", "1")
    assert "did you mean 'Det'" in refuse("det.onnx", "out.onnx", "--without", "Dett")
    assert "absent.json" in refuse("det.onnx", "out.onnx", "--for", "absent.json")
    assert "it names the target" in refuse("det.onnx", "board.json", "--for", "board.json")

    assert "'board.json' is expected to refuse:\n  - Det node" in succeed("det.onnx", "out.onnx", "--for", "board.json")
    assert operators(onnx.load("out.onnx").graph) == ["Relu", "Det", "Cos"]
    assert run("info", "det.onnx", "--for", "board.json").returncode == 1
    prediction = json.loads(succeed("info", "swish.onnx", "--for", "board.json", "--json"))["target"]
    assert [refusal["op_type"] for refusal in prediction["refused"]] == ["HardSwish"]
    assert (prediction["lowerings"], prediction["remaining"]) == ({"lower_hard_swish": 1}, [])


@pytest.mark.parametrize(
    "nodes",
    [
        "y = DepthToSpace <blocksize = 2> (x)",
        "y = SpaceToDepth <blocksize = 2> (x)",
        'y = Einsum <equation = "nchw,kc->nkhw"> (x, w)',
        "u = Unsqueeze (x, axes)  e = Expand (u, copies)  y = ReduceSum <keepdims = 0> (e, axes)",
    ],
)
def test_dynamic_images_are_lowered_before_reshape_has_allowzero(nodes):
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 13]>
        g (float[N, 4, H, W] x) => (float[?, ?, ?, ?] y)
          <float[2, 4] w = {{1, 2, 3, 4, 5, 6, 7, 8}}, int64[1] axes = {{3}}, int64[3] copies = {{1, 2, 1}}> {{
          {nodes}
        }}"""
    )
    lowered, _ = onnxtrim.simplify(model, without=["DepthToSpace", "SpaceToDepth", "Einsum"], max_rank=4)
    before, after = (onnxruntime.InferenceSession(each.SerializeToString()) for each in (model, lowered))
    for shape in [(2, 4, 2, 6), (1, 4, 0, 2), (1, 4, 2, 0)]:
        feed = {"x": np.arange(np.prod(shape), dtype=np.float32).reshape(shape)}
        np.testing.assert_array_equal(after.run(None, feed)[0], before.run(None, feed)[0], strict=True)
