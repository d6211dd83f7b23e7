"""Every way to store a tensor comes out with the same elements."""

import os
import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxtrim
from tests.files.command import listing, succeed
from tests.files.models import (
    external,
    field,
    holding,
    model_of,
    plugin,
    save,
    save_pair,
    sparse,
    weight,
    weights_in,
    with_graph,
)

pytestmark = pytest.mark.usefixtures("folder")

NUMBER_TYPES = [name for name in TensorProto.DataType.keys() if name not in ("UNDEFINED", "STRING")]  # noqa: SIM118


def sample(type_name, size):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, type_name))
    numbers = np.random.default_rng(size).integers(-2, 2, size)
    if type_name == "FLOAT8E8M0":
        return (2.0**numbers).astype(dtype)
    if type_name.startswith("U") and dtype.kind != "u":
        numbers += 2
    return numbers.astype(dtype)


@pytest.mark.parametrize("type_name", NUMBER_TYPES)
@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("to_data_file", [False, True], ids=["inline", "external"])
def test_elements_survive(type_name, raw, to_data_file):
    arrays = {f"t{size}": sample(type_name, size) for size in (0, 1, 7, 5001)}
    tensors = [
        numpy_helper.from_array(array, name)
        if raw
        else helper.make_tensor(name, getattr(TensorProto, type_name), array.shape, array)
        for name, array in arrays.items()
    ]
    onnxtrim.simplify(save(holding(*tensors)), output_path="out.onnx", save_as_external_data=to_data_file)

    assert Path("out.onnx.data").exists() == to_data_file
    onnx.checker.check_model("out.onnx")
    result = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load("out.onnx").graph.initializer}
    assert result.keys() == arrays.keys()
    for name, array in arrays.items():
        assert (result[name].dtype, result[name].tobytes()) == (array.dtype, array.tobytes())


def test_strings_survive_and_stay_in_the_model():
    strings = TensorProto(name="s", data_type=TensorProto.STRING, dims=[3], string_data=[b"", b"\xff\0", b"x" * 5000])
    result, _ = onnxtrim.simplify(holding(strings), output_path="out.onnx", save_as_external_data=True)
    assert list(result.graph.initializer) == [strings]
    assert listing() == ["out.onnx"]


@pytest.mark.parametrize("data", [{"raw_data": b"ab"}, {"raw_data": b"ab" * 900}, {"int32_data": [1, 300]}])
def test_an_element_type_from_the_future_survives(data):
    tensor = TensorProto(name="w", data_type=99, dims=[5], **data)
    assert list(onnxtrim.simplify(holding(tensor))[0].graph.initializer) == [tensor]


def test_varints_do_not_grow():
    model = holding(helper.make_tensor("w", TensorProto.INT64, [50_000], [1] * 50_000))
    succeed(save(model), "out.onnx")
    assert os.path.getsize("out.onnx") < os.path.getsize("in.onnx") + 200


def test_numbers_in_several_pieces_are_joined():
    numbers = np.arange(1001, dtype=np.float32)
    unpacked_float = b"\x25" + numbers[1000].tobytes()
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1001]).SerializeToString()
    tensor += field(4, numbers[:500].tobytes()) + field(4, numbers[500:1000].tobytes()) + unpacked_float
    graph = model_of([plugin(["x", "w"], ["y"])]).graph.SerializeToString() + field(5, tensor)
    result, _ = onnxtrim.simplify(with_graph(graph))
    np.testing.assert_array_equal(numpy_helper.to_array(result.graph.initializer[0]), numbers)


@pytest.mark.parametrize("to_data_file", [False, True])
def test_tensors_in_attributes_survive(to_data_file):
    one, other = weight(""), weight("", seed=1)
    scattered = sparse(np.ones(300), np.arange(300) * 2, [600], name="")
    node = plugin(["x"], ["y"], one=one, many=[other, one], scattered=scattered)
    succeed(save(model_of([node])), "out.onnx", *["--save-as-external-data"] * to_data_file)

    found = {attribute.name: attribute for attribute in onnx.load("out.onnx").graph.node[0].attribute}
    assert found["one"].t.raw_data == one.raw_data
    assert [tensor.raw_data for tensor in found["many"].tensors] == [other.raw_data, one.raw_data]
    assert found["scattered"].sparse_tensor == scattered


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer_survives(indices):
    tensor = sparse([1, 2], indices, [2, 3])
    result, _ = onnxtrim.simplify(model_of([plugin(["x", "w"], ["y"])], sparse_initializer=[tensor]))
    assert list(result.graph.sparse_initializer) == [tensor]


def test_external_data_goes_to_one_file_that_stands_on_its_own():
    weights = save_pair("in/model.onnx", "deep/weights.bin")
    assert "out.onnx.data" in succeed("in/model.onnx", "out.onnx")
    Path("in/deep/weights.bin").unlink()
    assert listing() == ["in", "out.onnx", "out.onnx.data"]
    assert weights_in("out.onnx") == weights


def test_small_external_tensors_move_into_the_model():
    save(np.arange(4, dtype=np.float32).tobytes(), "data")
    result, _ = onnxtrim.simplify(save(holding(external(size=2, location="data", offset=8))), output_path="out.onnx")
    assert numpy_helper.to_array(result.graph.initializer[0]).tolist() == [2, 3]


def test_tensors_that_share_bytes_are_stored_once():
    save(weight().raw_data, "data")
    model = holding(external("a", location="data"), external("b", data_type=TensorProto.INT32, location="data"))
    succeed(save(model), "out.onnx")
    assert os.path.getsize("out.onnx.data") == 4000
    assert weights_in("out.onnx") == dict.fromkeys("ab", weight().raw_data)


def test_more_data_files_than_descriptors():
    tensors = [weight(f"w{index}", 300, seed=index) for index in range(2000)]
    for tensor in tensors:
        save(tensor.raw_data, f"in/{tensor.name}")
    save(holding(*(external(tensor.name, 300, location=tensor.name) for tensor in tensors)), "in/model.onnx")
    succeed("in/model.onnx", "out.onnx", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert weights_in("out.onnx") == {tensor.name: tensor.raw_data for tensor in tensors}


def test_a_hugging_face_cache_works():
    weights = save_pair("snapshot/model.onnx", "model.onnx_data")
    Path("blobs").mkdir()
    for blob, name in enumerate(listing("snapshot")):
        Path("snapshot", name).rename(f"blobs/{blob}")
        Path("snapshot", name).symlink_to(f"../blobs/{blob}")
    succeed("snapshot/model.onnx", "out.onnx")
    assert weights_in("out.onnx") == weights


def test_a_link_to_a_model_finds_the_data_beside_its_target():
    weights = save_pair("store/model.onnx", "weights")
    Path("link.onnx").symlink_to("store/model.onnx")
    succeed("link.onnx", "out.onnx")
    assert weights_in("out.onnx") == weights


def test_external_data_of_carried_messages_moves_into_the_model():
    save(weight().raw_data, "data")
    model = holding()
    model.training_info.add().algorithm.initializer.append(external("step", location="data"))
    result, _ = onnxtrim.simplify(save(model))
    assert result.training_info[0].algorithm.initializer[0] == weight("step")


def test_a_result_over_2_gib_is_not_serialized():
    with open("data", "wb") as data:
        data.truncate(2**31)
    with pytest.raises(onnxtrim.InvalidOptionError, match="over 2 GiB"):
        onnxtrim.fold_constants(save(holding(external(size=2**29, location="data"))))
