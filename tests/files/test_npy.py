"""The files of --input-data-path. Each is compared, inside the model, with the array that it should hold."""

import io
from pathlib import Path

import numpy as np
import pytest
from onnx import helper, numpy_helper

import onnxtrim
from tests.files.command import refuse
from tests.files.models import save

pytestmark = pytest.mark.usefixtures("folder")

NUMBERS = np.arange(24).reshape(2, 3, 4)
TEXTS = np.array([["", "a"], ["é€", "😀 b"], ["c", "d"]])


def model(expected, op_type="Identity", inputs="x", **attributes):
    element_type = helper.np_dtype_to_tensor_dtype(expected.dtype)
    x, y = (helper.make_tensor_value_info(name, element_type, expected.shape) for name in "xy")
    graph = helper.make_graph([helper.make_node(op_type, list(inputs), ["y"], **attributes)], "g", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def is_read_as(contents, expected):
    Path("x.npy").write_bytes(contents)
    pair = (
        save(model(expected)),
        save(model(expected, "Constant", "", value=numpy_helper.from_array(expected)), "b.onnx"),
    )
    return onnxtrim.main(["check", *pair, "1", "--input-data-path", "x.npy"]) == 0


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "<u2", "<i4", ">u4", ">i8", "<u8", ">f2", "<f4", ">f8"])
def test_numbers(dtype, order):
    assert is_read_as(npy(NUMBERS.astype(dtype, order)), NUMBERS.astype(np.dtype(dtype).newbyteorder("=")))


@pytest.mark.parametrize("saved", [TEXTS, TEXTS.astype(">U9", "F"), np.char.encode(TEXTS)])
def test_text(saved):
    assert is_read_as(npy(saved), TEXTS.astype(object))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("array", [np.array(2.5), np.ones(3), np.ones((0, 3))])
def test_every_version_and_shape(array, version):
    assert is_read_as(npy(array, version), array)


def test_other_numbers_would_be_noticed():
    assert not is_read_as(npy(NUMBERS[::-1]), NUMBERS)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "numpy.save"),
        (b"PK\x03\x04", ".npz"),
        (npy(NUMBERS)[:40], "ends early"),
        (npy(NUMBERS)[:-1], "ends early"),
        (npy(NUMBERS).replace(b"(2, 3, 4), }" + b" " * 20, b"(99999999999, 9999999999999), } "), "ends early"),
        (npy(NUMBERS).replace(b"(2, 3", b"(2,-3"), "damaged"),
        (npy(NUMBERS).replace(b"shape", b"sheep"), "damaged"),
        (npy(np.array([None])), "not plain"),
        (npy(np.zeros(2, [("<f4", "f4")])), "not plain"),
        (npy(np.array([1j])), "not plain"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(contents, cause):
    Path("x.npy").write_bytes(contents)
    assert cause in refuse("check", save(model(NUMBERS)), "in.onnx", "--input-data-path", "x.npy")
