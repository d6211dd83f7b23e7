"""Images in another format, and inputs and outputs of another type, give what the original gives."""

import itertools

import numpy as np
import onnx
import pytest

import onnxtrim
from tests.edit.models import interface, model_of
from tests.harness.runtime import Session

MEAN, SCALE = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]
EDITS = {"image_nhwc": True, "image_uint8": True, "image_bgr": True, "image_mean": MEAN, "image_scale": SCALE}
PIXELS = np.random.default_rng(0).integers(0, 256, (2, 3, 6, 8)).astype("float32")


def classifier(pads=0, dims="2, 3, 6, 8", opset=18):
    body = f"c = Conv <pads = {[pads] * 4}> (x, w)  y = Relu (c)"
    return model_of(f"float[{dims}] x", body, opset, w=(4, 3, 3, 3))


def edited(model, **options):
    result, report = onnxtrim.simplify_with_report(model, check_n=1, **options)
    assert report.check, report.check
    onnx.checker.check_model(result, full_check=True)
    return result


def operators(model):
    return [node.op_type for node in model.graph.node]


def assert_takes_pixels(result, original, edits):
    normalized = (PIXELS - np.reshape(edits.get("image_mean", 0), (-1, 1, 1))).astype("float32")
    normalized /= np.reshape(edits.get("image_scale", 1), (-1, 1, 1))
    image = PIXELS[:, ::-1] if "image_bgr" in edits else PIXELS
    image = image.transpose(0, 2, 3, 1) if "image_nhwc" in edits else image
    image = np.ascontiguousarray(image, "uint8" if "image_uint8" in edits else "float32")
    expected = Session(original).run({"x": normalized})[0]
    np.testing.assert_allclose(Session(result).run({"x": image})[0], expected, atol=1e-5 * expected.max())


@pytest.mark.parametrize("pads", [0, 1])
@pytest.mark.parametrize("names", [*itertools.combinations(EDITS, 1), *itertools.combinations(EDITS, 4)], ids="+".join)
def test_an_image_in_another_format(names, pads):
    edits = {name: EDITS[name] for name in names}
    assert_takes_pixels(edited(classifier(pads), **edits), classifier(pads), edits)


@pytest.mark.parametrize(("pads", "left"), [(0, []), (1, ["Sub"])])
def test_all_folds_into_the_conv_but_a_mean_before_padding(pads, left):
    result = edited(classifier(pads), **EDITS)
    assert operators(result) == ["Cast", "Transpose", *left, "Conv", "Relu"]
    assert_takes_pixels(result, classifier(pads), EDITS)


@pytest.mark.parametrize(
    ("dims", "options", "declared"),
    [
        ("N, C, H, W", {}, ["N", "H", "W", 3]),
        ("N, 3, H, W", {"set_dims": {"H": 6}}, ["N", 6, "W", 3]),
        ("1, 3, 12, 12", {"overwrite_input_shapes": {"x": [2, 3, 6, 8]}}, [2, 6, 8, 3]),
        ("1, 3, 12, 12", {"dynamic_batch": True, "dynamic_dims": {"2": "h", "3": "w"}}, ["batch", "h", "w", 3]),
        ("2, 3, 6, 8", {"without": ["Sub"], "target_opset_version": 11}, [2, 6, 8, 3]),
    ],
)
def test_other_edits_go_by_the_old_layout(dims, options, declared):
    result = edited(classifier(1, dims), **EDITS, **options)
    assert interface(result.graph.input) == {"x": declared}
    assert_takes_pixels(result, classifier(1), EDITS)


def test_a_batch_on_the_channels_axis_moves_with_them():
    model = model_of("float[1, 1, 6, 8] x", "y = Softmax (x)")
    result = edited(model, image_nhwc=True, overwrite_input_shapes={"x": [1, 3, 6, 8]})
    assert interface(result.graph.input) == {"x": [1, 6, 8, 3]}


def test_a_model_that_has_its_channels_last():
    model = model_of("float[1, 2, 2, 4] x", "y = Identity (x)")
    result, report = onnxtrim.simplify_with_report(model, image_nhwc=True, image_bgr=True, image_mean=np.arange(4))
    assert "image_nhwc=True changes nothing: input 'x' has its channels last already." in report.notes
    image = np.tile(np.float32([30, 20, 10, 40]), (1, 2, 2, 1))
    assert Session(result).run({"x": image})[0][0, 0, 0].tolist() == [10, 19, 28, 37]


def test_only_the_named_images_change():
    model = model_of("float[3, 6, 8] a, float[3, 6, 8] b, float[3, 6, 8] c", "y = Sum (a, b, c)")
    with pytest.raises(onnxtrim.InvalidOptionError, match=r"both 'a' and 'b' look like images.*image_inputs"):
        onnxtrim.simplify(model, image_nhwc=True)
    result = edited(model, image_nhwc=True, image_inputs=["a", "c"])
    assert interface(result.graph.input) == {"a": [6, 8, 3], "b": [3, 6, 8], "c": [6, 8, 3]}


@pytest.mark.parametrize(
    ("declared", "options", "message"),
    [
        ("float[2, 80]", {"image_uint8": True}, "no input looks like an image"),
        ("int64[1, 3, 6, 8]", {"image_uint8": True, "image_inputs": "x"}, "input 'x' is no image"),
        ("float[1, 1, 6, 8]", {"image_bgr": True}, "needs 3 or 4 channels, and there are 1"),
        ("float[1, 3, 6, 8]", {"image_mean": [1, 2]}, "2 numbers for 3 channels"),
        ("float[1, 3, 6, 8]", {"image_scale": 0}, "0 is out of range for a divisor"),
        ("float[1, 3, 6, 8]", {"image_mean": float("nan")}, "'nan' is not a number"),
        ("float16[1, 3, 6, 8]", {"image_mean": 1e6}, "out of range for float16"),
        ("uint8[1, 3, 6, 8]", {"image_scale": 255}, "it is uint8, not a float"),
        ("float[2]", {"io_types": {"z": "int32"}}, "no input or output 'z'"),
        ("float[2]", {"io_types": {"x": "string"}}, "'string' is none of the types"),
        ("string[2]", {"io_types": {"x": "int32"}}, "not a tensor of numbers"),
    ],
)
def test_what_does_not_fit_is_refused(declared, options, message):
    model = model_of(f"{declared} x", "y = Identity (x)", outputs=f"{declared} y")
    with pytest.raises(onnxtrim.InvalidOptionError, match=message):
        onnxtrim.simplify(model, **options)


def test_the_flags(tmp_path):
    source, target = str(tmp_path / "in.onnx"), str(tmp_path / "out.onnx")
    onnx.save(classifier(1), source)
    flags = "--image-nhwc --image-uint8 --image-bgr --image-mean 123.7 116.3 103.5 --image-scale 58.4,57.1,57.4"
    assert onnxtrim.main([source, target, "1", *flags.split()]) == 0
    assert_takes_pixels(onnx.load(target), classifier(1), EDITS)


def element_types(model):
    values = [*model.graph.input, *model.graph.output]
    return [onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name for value in values]


def test_int32_inputs_and_outputs():
    body = "scores = Gather (w, ids)  best = ArgMax <axis = 1> (scores)"
    model = model_of("int64[N] ids", body, outputs="float[N, 4] scores, int64[N, 1] best, int64[N] ids", w=(9, 4))
    result = edited(model, int32_io=True)
    assert element_types(result) == ["int32", "float32", "int32", "int32"]
    assert operators(result) == ["Gather", "ArgMax", "Cast"]
    ids = np.array([8, 0, 3])
    for found, expected in zip(
        Session(result).run({"ids": ids.astype("int32")}), Session(model).run({"ids": ids}), strict=True
    ):
        np.testing.assert_array_equal(found, expected)


def test_arithmetic_stays_wide_behind_an_int32_input():
    model = model_of("int64[1] x", "s = Mul (x, x)  y = Div (s, x)", outputs="int64[1] y")
    result, _ = onnxtrim.simplify(model, int32_io=True)
    assert Session(result).run({"x": np.int32([2**30])})[0].tolist() == [2**30]


def test_a_named_type_comes_before_int32():
    model = model_of("int64[2] a, int64[2] b", "y = Less (a, b)", outputs="bool[2] y")
    result = edited(model, int32_io=True, io_types={"b": "uint8", "y": "float32"}, rename={"b": "c"})
    assert element_types(result) == ["int32", "uint8", "float32"]
    assert Session(result).run({"a": np.int32([1, 300]), "c": np.uint8([2, 2])})[0].tolist() == [1, 0]


def test_an_optional_input_keeps_its_type():
    model = model_of("float[3] x, int64[1] k", "y = Gather (x, k)", k=np.array([1]))
    result, report = onnxtrim.simplify_with_report(model, int32_io=True, mutable_initializer=True)
    assert element_types(result)[1] == "int64"
    assert "'k' stays int64: it has a default value." in report.notes


def test_an_image_of_bytes_for_a_float16_model():
    result = edited(classifier(1), **EDITS, dtype="float16")
    assert element_types(result) == ["uint8", "float16"]
    assert operators(result) == ["Cast", "Transpose", "Sub", "Conv", "Relu"]


def test_named_types_outlast_a_conversion():
    half = edited(classifier(), dtype="float16", io_types={"y": "float32"}, rename={"y": "z"})
    assert element_types(half) == ["float16", "float32"]
    assert element_types(edited(half, dtype="float32", io_types={"x": "float16"})) == ["float16", "float32"]
