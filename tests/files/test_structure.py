"""What a model holds besides tensors survives, and ordinary imperfect files just work."""

from pathlib import Path

import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper

import onnxtrim
from tests.files.command import succeed
from tests.files.models import DOMAIN, OPSETS, field, holding, model_of, nested, plugin, save, sparse, vector, weight

pytestmark = pytest.mark.usefixtures("folder")

UNKNOWN_FIELD = field(1000, b"from the future")


def simplified(model):
    return onnxtrim.simplify(model)[0]


def outputs_in_order(graph):
    return [node.output[0] for node in graph.node]


def test_doc_strings_metadata_and_unknown_fields_survive():
    model = model_of([plugin(["x", "w"], ["y"], name="node", size=1)], [weight()])
    graph, node = model.graph, model.graph.node[0]
    for message in (model, graph, node, graph.initializer[0], graph.input[0], graph.output[0], node.attribute[0]):
        message.doc_string = f"about this {type(message).__name__}"
        message.MergeFromString(UNKNOWN_FIELD)
        if hasattr(message, "metadata_props"):
            message.metadata_props.add(key="key", value="value")
    model.producer_name, model.producer_version, model.domain, model.model_version = "maker", "1.2", "org.example", 7
    graph.input[0].type.denotation = "IMAGE"
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    assert simplified(model) == model


def test_every_kind_of_attribute_survives():
    float_type = vector("").type
    node = plugin(["x", "", "x"], ["", "y"], name="node", f=0.5, i=-3, s=b"\xff", tp=float_type)
    for name, values in {"fs": [1.5], "is": [-1, 2**40], "ss": [b"", b"a"], "tps": [float_type]}.items():
        node.attribute.append(helper.make_attribute(name, values))
    node.attribute.add(name="none", type=onnx.AttributeProto.INTS)
    assert list(simplified(model_of([node])).graph.node) == [node]


def test_a_tensor_in_an_attribute_keeps_its_name_and_doc_string():
    tensors = [weight(name, size) for name, size in [("small", 2), ("large", 1000), ("", 2)]]
    tensors[0].doc_string = tensors[1].doc_string = "about this tensor"
    tensors[2].ClearField("name")
    node = plugin(["x"], ["y"], name="node", a=tensors[0], b=tensors[1], c=tensors[2], all=tensors)
    node.attribute[0].doc_string = "about this attribute"
    assert list(simplified(model_of([node])).graph.node) == [node]
    named = plugin(["x"], ["y"], s=sparse([1], [0], [2], "values"))
    assert simplified(model_of([named])).graph.node[0].attribute[0].sparse_tensor.values.name == "values"


def test_every_kind_of_input_survives():
    tensor = helper.make_tensor_type_proto(TensorProto.INT8, ["n", None, 0])
    sequence = helper.make_sequence_type_proto(tensor)
    types = [
        tensor,
        helper.make_tensor_type_proto(TensorProto.FLOAT, None),
        helper.make_tensor_type_proto(TensorProto.FLOAT, []),
        sequence,
        helper.make_sequence_type_proto(sequence),
        helper.make_optional_type_proto(tensor),
        helper.make_optional_type_proto(sequence),
        helper.make_map_type_proto(TensorProto.STRING, tensor),
        helper.make_sparse_tensor_type_proto(TensorProto.FLOAT, [2]),
    ]
    inputs = [helper.make_value_info(f"in{index}", kind) for index, kind in enumerate(types)]
    model = model_of([plugin([info.name for info in inputs], ["y"])])
    model.graph.input.extend(inputs)
    assert simplified(model).graph.input == model.graph.input


def test_a_function_survives():
    body = helper.make_node("LeakyRelu", ["a"], ["b"], name="inner")
    body.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    defaults = [helper.make_attribute("slope", 0.5)]
    function = helper.make_function(DOMAIN, "F", ["a"], ["b"], [body], OPSETS[:1], ["other"], defaults, "doc", "first")
    model = model_of([helper.make_node("F", ["x"], ["y"], domain=DOMAIN, overload="first", other=1)])
    model.functions.append(function)
    result = simplified(model)
    result.functions[0].ClearField("value_info")
    assert list(result.functions) == [function]
    assert result.graph.node[0].overload == "first"


def test_annotations_survive_with_the_tensors_they_name():
    model = model_of([plugin(["x"], ["y"])], [weight("scale", 1)])
    for name in ("y", "gone"):
        annotation = model.graph.quantization_annotation.add(tensor_name=name)
        annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    result = simplified(model)
    assert result.graph.quantization_annotation == model.graph.quantization_annotation
    assert result.graph.initializer == model.graph.initializer


def test_training_steps_survive_with_the_tensors_they_name():
    model = model_of([plugin(["x"], ["y"])], [weight("trained")])
    training = model.training_info.add()
    training.algorithm.node.append(helper.make_node("Neg", ["trained"], ["next"]))
    training.update_binding.add(key="trained", value="next")
    result = simplified(model)
    assert result.training_info == model.training_info
    assert result.graph.initializer == model.graph.initializer


def test_nodes_are_sorted_and_otherwise_keep_their_order():
    reads_c = helper.make_graph([plugin(["c"], ["inner"])], "body", [], [vector("inner")])
    nodes = [
        plugin(["x"], ["a"]),
        plugin(["a"], ["b"], body=reads_c),
        plugin(["b", "d"], ["y"]),
        plugin(["a"], ["c"]),
        plugin(["c"], ["d"]),
    ]
    assert outputs_in_order(simplified(model_of(nodes)).graph) == ["a", "c", "b", "d", "y"]


def test_a_long_chain_in_reverse_is_sorted():
    names = ["x", *(f"t{index}" for index in range(100_000)), "y"]
    model = model_of([])
    for index in range(len(names) - 1, 0, -1):
        model.graph.node.add(op_type="Plugin", domain=DOMAIN, input=[names[index - 1]], output=[names[index]])
    assert outputs_in_order(simplified(model).graph) == names[1:]


def test_an_inner_name_shadows_an_outer_one():
    body = helper.make_graph([plugin(["y"], ["inner"])], "body", [vector("y")], [vector("inner")])
    result = simplified(model_of([plugin(["x"], ["y"], body=body)])).graph.node[0].attribute[0].g
    assert result.node[0].input == [result.input[0].name]


def test_the_deepest_nesting_works():
    succeed(save(nested(128)), "out.onnx")
    assert Path("out.onnx").read_bytes().count(b"body") == 128


def test_ai_onnx_is_the_default_domain():
    model = model_of([helper.make_node("Relu", ["x"], ["y"], domain="ai.onnx")])
    model.opset_import[0].domain = "ai.onnx"
    onnx.checker.check_model(simplified(model))


def test_minus_one_is_a_dynamic_dim():
    model = holding()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert not simplified(model).graph.input[0].type.tensor_type.shape.dim[0].HasField("dim_value")


def test_versions_from_the_future_are_left_alone():
    model = model_of([helper.make_node("Identity", ["x"], ["t"]), helper.make_node("Novel", ["t"], ["y"])])
    model.ir_version = model.opset_import[0].version = 99
    result = simplified(model)
    assert (result.ir_version, result.opset_import) == (99, model.opset_import[:1])
    assert [node.op_type for node in result.graph.node] == ["Identity", "Novel"]


@pytest.mark.parametrize("node", [("BatchedNMS_TRT", {}), ("ImageScaler", {}), ("Relu", {"stray": 1})])
def test_a_node_that_the_checker_dislikes_passes_through(node):
    op_type, attributes = node
    model = model_of([helper.make_node(op_type, ["x"], ["y"], **attributes)])
    model.graph.output[0].ClearField("type")
    assert "Warning" not in succeed(save(model), "out.onnx")
    assert [found.op_type for found in onnx.load("out.onnx").graph.node] == [op_type]


def test_names_and_paths_may_hold_any_bytes():
    placeholder, name = b"########", b"\xff\x1b[2J\n\0a"
    model = model_of([helper.make_node(placeholder.decode(), ["x"], ["y"], placeholder.decode(), domain=DOMAIN)])
    printed = succeed(save(model.SerializeToString().replace(placeholder, name), "模型 é/\udcff.onnx"), "a b.onnx")
    assert r"\xff\x1b[2J\x0a\x00a" in printed
    assert Path("a b.onnx").read_bytes().count(name) == 2


@pytest.mark.parametrize(("encoding", "name"), [("utf-8", "in.onnxtxt"), ("utf-8-sig", "IN.ONNXTXT")])
def test_onnx_text_is_read(encoding, name):
    text = '<ir_version: 10, opset_import: ["" : 18]>\r\ng (float[2] x) => (float[2] y) { y = Relu(x) }\r\n'
    succeed(save(text.encode(encoding), name), "out.onnx")
    assert onnx.load("out.onnx") == simplified(onnx.parser.parse_model(text))
