"""The rarer parameters of onnxsim.simplify()."""

import onnxruntime as ort
import pytest

import onnxtrim
from tests.compat.models import assert_simplified, exported, operators, parse

HALF_GEMM = """(float16[N, 2] x) => (float16[N, 2] y)
    <float16[2, 2] w = {15360, 16384, 16896, 17408}, float16[2] b = {17664, 17920}>
    { t = MatMul(x, w)  y = Add(t, b) }"""
LACKING = {
    "certify": (None, True),
    "range_opt": (False, True),
    "check_hazards": (False, True),
    "check_gradients": (False, True),
    "gradient_precision": ("fp32", "fp16"),
}


@pytest.mark.parametrize("name", LACKING)
def test_what_we_lack_is_accepted_at_its_default_only(name):
    default, other = LACKING[name]
    assert onnxtrim.simplify(exported(), **{name: default})[1]
    with pytest.raises(onnxtrim.InvalidOptionError, match=name):
        onnxtrim.simplify(exported(), **{name: other})


@pytest.mark.parametrize(
    ("variable", "arguments", "fuses"),
    [
        ("", {}, False),
        ("", {"gemm_fusion_backend": "unrestricted"}, True),
        ("webgpu", {}, True),
        ("webgpu", {"gemm_fusion_backend": "ort_cpu"}, False),
        ("webnn", {"perform_optimization": False}, False),
        ("webnn", {"skipped_optimizers": ["fuse_matmul_add_bias_into_gemm"]}, False),
    ],
)
def test_the_backend_decides_on_a_float16_gemm(monkeypatch, variable, arguments, fuses):
    monkeypatch.setenv("ONNXSIM_GEMM_FUSION_BACKEND", variable)
    result, _ = onnxtrim.simplify(parse(HALF_GEMM), **arguments)
    assert operators(result) == (["Gemm"] if fuses else ["MatMul", "Add"])


@pytest.mark.parametrize("arguments", [{"gemm_fusion_backend": "Nowhere"}, {"providers": ["Nowhere"]}])
def test_an_unknown_backend_is_a_value_error(arguments):
    with pytest.raises(ValueError, match="Nowhere"):
        onnxtrim.simplify(exported(), **arguments)


def test_providers_reach_folding_and_the_check(monkeypatch):
    seen = []

    def spy(model, real=ort.InferenceSession, **arguments):
        seen.append(arguments["providers"])
        return real(model, **arguments)

    monkeypatch.setattr(ort, "InferenceSession", spy)
    model = parse("(float[2] x) => (float[2] y) <float[2] c = {0, 1}> { s = Hardmax(c)  y = Add(x, s) }")
    result, ok = onnxtrim.simplify(model, 1, providers=[("CPUExecutionProvider", {"use_arena": 0})])
    assert (operators(result), ok) == (["Add"], True)
    assert seen == [[("CPUExecutionProvider", {"use_arena": "0"})]] * 3


def test_input_shapes_alone_fixes_the_shape():
    with pytest.warns(FutureWarning, match="overwrite_input_shapes"):
        assert_simplified(onnxtrim.simplify(exported(), 1, input_shapes={"image": [2, 1, 4, 4]})[0], batch=2)


def test_overwrite_input_shapes_wins_over_its_old_name():
    shapes = {"input_shapes": {None: [3, 1, 4, 4]}, "overwrite_input_shapes": {"image": [2, 1, 4, 4]}}
    with pytest.warns(FutureWarning, match="overwrite_input_shapes"):
        assert_simplified(onnxtrim.simplify(exported(), **shapes)[0], batch=2)


def test_main_returns_the_status(folder, capfd):
    assert onnxtrim.main(["missing.onnx", "out.onnx"]) == 1
    assert "missing.onnx" in capfd.readouterr().err
