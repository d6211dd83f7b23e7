"""Writes the models that the tests in bindings/js/test read: python -m tests.fronts.web_models FOLDER"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.files.models import nested
from tests.harness.rule_file import parse_model, read_cases

HEADER = '<ir_version: 10, opset_import: ["" : 18]>'
MARKUP = "<img src=x onerror=alert(1)>"


def network(channels, seed=0):
    """Conv, BatchNormalization and a flatten that only pinned sizes fold."""
    model = parse_model(f"""{HEADER}
        g (float[batch, {channels}, ?, 2] image, float[batch, 1] offset) => (float[batch, ?] y)
        <int64[1] rest = {{-1}}> {{
            c = Conv(image, weight)
            n = BatchNormalization(c, scale, bias, mean, variance)
            size = Shape<end = 1>(n)
            target = Concat<axis = 0>(size, rest)
            flat = Reshape(n, target)
            y = Add(flat, offset)
        }}""")
    random = np.random.default_rng(seed)
    shapes = {"weight": (channels, channels, 1, 1)} | dict.fromkeys(["scale", "bias", "mean", "variance"], channels)
    for name, shape in shapes.items():
        model.graph.initializer.append(numpy_helper.from_array(random.random(shape, np.float32) + 0.5, name))
    return model


def far_weight(folder):
    """Its weight lies beyond what 32 bits reach, in a sparse file."""
    model = parse_model(f"{HEADER} g (float[512] x) => (float[512] y) {{ n = Neg(w)  y = Mul(x, n) }}")
    weight = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[512])
    weight.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": "far.bin", "offset": str(5 << 30), "length": "2048"}.items():
        weight.external_data.add(key=key, value=value)
    with (folder / "far.bin").open("wb") as data:
        data.seek(5 << 30)
        data.write(np.arange(512, dtype=np.float32).tobytes())
    return model


def nested_ifs(depth):
    nodes = "y0 = Identity(x)"
    for level in range(depth):
        taken = f"a () => (float[2] y{level}) {{ {nodes} }}"
        other = f"b () => (float[2] z{level}) {{ z{level} = Neg(x) }}"
        nodes = f"y{level + 1} = If(c) <then_branch = {taken}, else_branch = {other}>"
    return f"{HEADER} g (float[2] x, bool c) => (float[2] y{depth}) {{ {nodes} }}"


def chain(length):
    nodes = [helper.make_node(("Sin", "Identity")[n % 2], [f"v{n}"], [f"v{n + 1}"]) for n in range(length)]
    ends = ([helper.make_tensor_value_info(f"v{n}", onnx.TensorProto.FLOAT, ["N"])] for n in (0, length))
    return helper.make_model(helper.make_graph(nodes, "g", *ends))


def decoder(layers):
    """Each layer's cache has the same named dims."""
    pasts = ", ".join(f"float[batch, 2, past, 4] past{n}" for n in range(layers))
    presents = ", ".join(f"float[batch, 2, total, 4] present{n}" for n in range(layers))
    nodes = " ".join(f"present{n} = Concat<axis = 2>(past{n}, x)" for n in range(layers))
    return parse_model(f"{HEADER} g (float[batch, 2, sequence, 4] x, {pasts}) => ({presents}) {{ {nodes} }}")


def marked_up():
    model = parse_model(f"{HEADER} g (float[N] x) => (float[N] y) {{ t = Identity(x)  y = Relu(t) }}")
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = MARKUP
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = f'"></script>{MARKUP}'
    return model


def write_rule_cases(folder):
    cases = []
    for path in sorted((Path(__file__).parents[1] / "rules").glob("*.txt")):
        for case in read_cases(path.read_text(encoding="utf-8")):
            if case.after:
                cases.append({"file": f"rules/{path.stem}-{case.name}.onnx", "rule": case.rule})
                onnx.save(parse_model(case.before), folder / cases[-1]["file"])
    (folder / "rules.json").write_text(json.dumps(cases))


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("rules", "external", "other", "scattered/weights", "family"):
        (folder / name).mkdir(parents=True)
    write_rule_cases(folder)
    for name in ("resnet50", "shufflenet", "squeezenet"):
        shutil.copy(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx", folder / f"{name}.onnx")
    rare = parse_model(f"""{HEADER} g (float x) => (float y) <float[2, 2] m = {{0, 2, 4, 0}}> {{
        d = Det(m)  y = Mul(x, d) }}""")
    rare.ir_version = onnx.IR_VERSION
    models = {"small": network(32), "large": network(3200), "far": far_weight(folder), "rare": rare}
    for name, model in (models | {"chain": chain(40000), "markup": marked_up(), "decoder": decoder(8)}).items():
        onnx.save(model, folder / f"{name}.onnx")
    onnx.save(network(32), folder / "external/net.onnx", save_as_external_data=True, location="net.onnx.data")
    onnx.save(network(32, seed=1), folder / "other/net.onnx", save_as_external_data=True, location="net.onnx.data")
    for name in ("external", "other"):
        shutil.copytree(folder / name, folder / "family" / name)
    onnx.save(network(32), folder / "scattered/net.onnx", save_as_external_data=True, location="weights/all.bin")
    rule = '<domain: "rules", opset_import: ["" : 18]> {} (a, b) => (y) {{ y = {}(a, b) }}\n'
    (folder / "wrong.txt").write_text(rule.format("wrong", "Add") + rule.format("instead", "Sub"))
    (folder / "nested.onnx").write_bytes(nested(128))
    (folder / "ifs.onnxtxt").write_text(nested_ifs(30))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
