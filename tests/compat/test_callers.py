"""The calls that projects built on onnxsim and onnxslim make."""

import re

import numpy as np
import onnx
import pytest

import onnxsim
import onnxtrim
from tests.compat.models import (
    IMAGE,
    SHIM,
    SIMPLIFIED,
    assert_simplified,
    dims,
    exported,
    operators,
    parse,
    python_m_onnxsim,
)
from tests.files.command import succeed
from tests.files.models import save

pytestmark = pytest.mark.usefixtures("folder")

UNFUSED = ["Conv", "BatchNormalization", "Relu", "Reshape"]


def simplified(*args, **kwargs):
    model, ok = onnxsim.simplify(*args, **kwargs)
    assert ok is True
    return model


def test_yolox_yolov7_and_rknn():
    assert_simplified(simplified(exported()))


def test_yolov6_names_output_dims_with_digits():
    model = parse("(float[1, 8] x) => (int64[2, n] y) { t = NonZero(x)  y = Identity(t) }")
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_param = "100"
    result = simplified(model)
    assert (operators(result), dims(result.graph.output[0])) == (["NonZero"], [2, "100"])


def test_older_yolov5():
    assert_simplified(simplified(exported(), dynamic_input_shape=False, input_shapes=None))
    arguments = {"dynamic_input_shape": True, "input_shapes": {"image": [5, 1, 4, 4]}}
    with pytest.warns(FutureWarning, match="dynamic_input_shape") as caught:
        assert_simplified(simplified(exported(), **arguments))
    assert caught[0].filename == __file__
    with pytest.warns(FutureWarning):
        _, report = onnxtrim.simplify_with_report(exported(), 1, **arguments)
    assert "5,1,4,4" in report.check.runs[0].replace(" ", "")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("more", "expected", "batch"),
    [
        ({"dynamic_input_shape": True}, SIMPLIFIED, "batch"),
        ({"dynamic_input_shape": False, "input_shapes": {"image": [2, 1, 4, 4]}}, SIMPLIFIED, 2),
        ({"dynamic_input_shape": True, "skip_fuse_bn": True}, UNFUSED, "batch"),
        ({"dynamic_input_shape": True, "skip_shape_inference": True}, SIMPLIFIED, "batch"),
    ],
)
def test_mmdetection(more, expected, batch):
    assert [int(part) for part in onnxsim.__version__.split(".")] >= [0, 3, 0]
    result = simplified(save(exported()), input_data={"image": IMAGE}, custom_lib="", **more)
    assert_simplified(result, expected, batch)
    assert bool(result.graph.value_info) != ("skip_shape_inference" in more)


def test_rf_detr():
    assert_simplified(simplified(save(exported()), check_n=3, input_data={"image": IMAGE}, dynamic_input_shape=False))


@pytest.mark.parametrize(
    ("flags", "batch"), [([], "batch"), (["--overwrite-input-shape", "image:2,1,4,4", "--no-large-tensor", "10MB"], 2)]
)
def test_onnx2tf(flags, batch):
    path = save(exported())
    for _ in range(3):
        assert python_m_onnxsim(path, path, *flags).returncode == 0
    assert_simplified(path, batch=batch)


@pytest.mark.parametrize(
    "flags", [[], ["--dynamic-input-shape", "--input-shape", "2,1,4,4"], ["--enable-fuse-bn"], ["--include-subgraph"]]
)
def test_ncnn_and_deployment_scripts(flags):
    done = python_m_onnxsim(save(exported()), "out.onnx", *flags)
    assert (done.returncode, done.stderr, "Warning" in done.stdout) == (0, "", bool(flags))
    assert "Simplifying...\nFinish! Here is the difference:\n" in done.stdout
    assert_simplified("out.onnx")


def test_callers_of_onnxslim():
    assert_simplified(onnxtrim.slim(exported()))
    assert_simplified(onnxtrim.slim(save(exported())))
    assert onnxtrim.slim("in.onnx", "slim.onnx") is None
    succeed("in.onnx", "out.onnx")
    assert_simplified("out.onnx")
    assert onnx.load("slim.onnx") == onnx.load("out.onnx")


class Size(tuple):
    """Like torch.Size."""


@pytest.mark.parametrize("shape", [(2, 1, 4, 4), Size([2, 1, 4, 4]), np.array([2, 1, 4, 4]), [2, -1, 0, 4]])
@pytest.mark.parametrize("name", ["image", None])
def test_shapes_of_any_kind(name, shape):
    assert_simplified(simplified(exported(), overwrite_input_shapes={name: shape}), batch=2)


def test_other_keywords():
    assert_simplified(simplified(exported(), include_subgraph=True, tensor_size_threshold="1.99GB"))


def test_skipped_passes():
    skipped = """fuse_bn_into_conv fuse_add_bias_into_conv fuse_pad_into_conv fuse_qkv fuse_matmul_add_bias_into_gemm
        eliminate_duplicate_initializer eliminate_identity extract_constant_to_initializer"""
    result = simplified(exported(), skipped_optimizers=skipped.split())
    assert {"BatchNormalization", "Identity"} <= set(operators(result))
    assert onnxtrim.check(exported(), result)


def test_the_modules_names(capsys):
    from onnxsim import model_info
    from onnxsim.onnx_simplifier import simplify

    assert simplify is onnxsim.onnx_simplifier.simplify is onnxsim.simplify is onnxtrim.simplify
    assert onnxsim.import_onnx_schemas is onnxtrim.import_onnx_schemas
    assert model_info.ModelInfo(exported()).op_nums["BatchNormalization"] == 1
    model_info.print_simplifying_info(exported(), simplified(exported()))
    assert "Simplified Model" in capsys.readouterr().out


def test_the_commands_version_and_statuses():
    assert python_m_onnxsim("-v").stdout.split()[:2] == ["onnxsim", onnxsim.__version__]
    assert python_m_onnxsim("missing.onnx", "out.onnx").returncode == 1
    assert python_m_onnxsim("missing.onnx").returncode == 2


def test_the_shim_has_the_projects_version():
    versions = re.findall(r'(?:^version = "|onnxtrim==)(.*?)"', (SHIM / "pyproject.toml").read_text(), re.MULTILINE)
    assert versions == [onnxtrim.__version__] * 2
