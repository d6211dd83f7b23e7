"""Schemas that are registered with onnx."""

import subprocess
import sys
import uuid

import onnx
import pytest
from onnx.defs import OpSchema

import onnxtrim
from tests.files.models import save
from tests.harness.text_models import operators, text_model


def append_count(context):
    """The input's dims, then the number that the second input holds."""
    result = context.get_input_type(0)
    result.tensor_type.shape.dim.add().dim_value = int(onnx.numpy_helper.to_array(context.get_input_data(1)))
    context.set_output_type(0, result)


@pytest.fixture
def register():
    """Registers an operator under a new name, and returns a model whose output is the shape of its result."""
    registered = []

    def register(infer=append_count, domain="my", since=1):
        name = f"Op{uuid.uuid4().hex}"
        inputs = [OpSchema.FormalParameter("x", "tensor(float)"), OpSchema.FormalParameter("n", "tensor(int64)")]
        schema = OpSchema(name, domain, since, inputs=inputs, outputs=[OpSchema.FormalParameter("y", "tensor(float)")])
        schema.set_type_and_shape_inference_function(infer)
        onnx.defs.register_schema(schema)
        registered.append((name, since, domain))
        return text_model(
            f"""g (float[N, 3] x) => (int64[2] y) <int64 n = {{5}}> {{
                t = {f"{domain}.{name}".lstrip(".")}(x, n)  y = Shape<start = 1>(t) }}""",
            '"" : 18, "my" : 1',
        )

    yield register
    for key in registered:
        onnx.defs.deregister_schema(*key)


@pytest.mark.parametrize("domain", ["my", ""])
def test_the_inference_function_is_called(register, domain):
    model = register(domain=domain)
    result, _ = onnxtrim.simplify(model)
    assert operators(result.graph) == []
    assert onnx.numpy_helper.to_array(result.graph.initializer[0]).tolist() == [3, 5]
    dims = onnxtrim.infer_shapes(model).graph.value_info[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in dims] == ["N", 3, 5]


def test_without_the_import_only_schemas_imported_by_hand_count(register):
    onnxtrim.import_onnx_schemas()
    model = register()
    assert len(onnxtrim.simplify(model, import_custom_schemas=False)[0].graph.node) == 2
    assert (onnxtrim.import_onnx_schemas(), onnxtrim.import_onnx_schemas()) == (1, 0)
    assert len(onnxtrim.simplify(model, import_custom_schemas=False)[0].graph.node) == 0


def test_a_schema_of_a_later_version_does_not_count(register):
    assert len(onnxtrim.simplify(register(since=2))[0].graph.node) == 2


def test_a_failed_inference_leaves_the_node_alone(register):
    def refuse(context):
        raise onnx.shape_inference.InferenceError("no")

    assert len(onnxtrim.simplify(register(refuse))[0].graph.node) == 2


def test_a_bug_in_the_inference_function_reaches_the_caller(register):
    with pytest.raises(ZeroDivisionError):
        onnxtrim.simplify(register(lambda context: 1 / 0))


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(("flags", "nodes"), [([], 0), (["--skip-schema-import"], 2)])
def test_main_sees_the_schemas_of_its_process(register, flags, nodes):
    assert onnxtrim.main([save(register()), "out.onnx", *flags]) == 0
    assert len(onnx.load("out.onnx").graph.node) == nodes


@pytest.mark.usefixtures("folder")
def test_the_command_does_not_load_onnx_for_an_unknown_operator(register):
    save(register())
    script = "import sys, onnxtrim; sys.exit(onnxtrim.main(['in.onnx', 'out.onnx']) or 'onnx' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
