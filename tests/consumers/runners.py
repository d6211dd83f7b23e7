"""Each consumer as its users call it, on one thread and in float32.

Run as a program, in a scratch folder: runners.py RUNNER MODEL FEEDS.npz OUTPUT_NAME... writes outputs.npz.
"""

import importlib.metadata
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Feeds = dict[str, Any]


def run_openvino(path: str, feeds: Feeds, outputs: list[str]) -> list[Any]:
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    results = openvino.Core().compile_model(path, "CPU", settings)(feeds)
    return [results[name] for name in outputs]


def run_opencv(path: str, feeds: Feeds, outputs: list[str]) -> list[Any]:
    import cv2

    cv2.setNumThreads(1)
    net = cv2.dnn.readNetFromONNX(path)
    for name, array in feeds.items():
        net.setInput(array, name)
    return list(net.forward(outputs))


def run_tract(path: str, feeds: Feeds, outputs: list[str], pins: bool = False) -> list[Any]:
    import tract

    model = tract.onnx().load(path)
    arrays = [feeds[model.input_name(index)] for index in range(model.input_count())]
    if pins:
        for index, array in enumerate(arrays):
            element = "bool" if array.dtype.kind == "b" else f"{array.dtype.kind}{8 * array.itemsize}"
            model.set_input_fact(index, ",".join([*map(str, array.shape), element]))
    for index in range(len(outputs)):
        model.set_output_fact(index, None)
    return [tensor.to_numpy() for tensor in model.into_model().into_runnable().run(arrays)]


def run_mnn(path: str, feeds: Feeds, outputs: list[str]) -> list[Any]:
    # The mnnconvert command wraps this call in one that reports each conversion to its makers.
    import _tools
    import MNN

    _tools.mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", path, "--MNNModel", "model.mnn"])
    runtime = MNN.nn.create_runtime_manager(({"precision": "high", "backend": 0, "numThread": 1},))
    net = MNN.nn.load_module_from_file("model.mnn", list(feeds), outputs, runtime_manager=runtime)

    def variable(array: Any) -> Any:
        dtype, element = (np.float32, MNN.expr.float) if array.dtype.kind == "f" else (np.int32, MNN.expr.int)
        return MNN.expr.const(array.astype(dtype).reshape(-1), list(array.shape), MNN.expr.NCHW, element)

    results = net.forward([variable(array) for array in feeds.values()])
    plain = [MNN.expr.convert(result, MNN.expr.NCHW) for result in results]
    return [np.array(result.read()) for result in plain]


def run_ncnn(path: str, feeds: Feeds, outputs: list[str]) -> list[Any]:
    import ncnn

    # The package's Python side needs PyTorch, which its program does not.
    pnnx = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    shapes = ",".join(f"[{','.join(map(str, a.shape))}]{a.dtype.kind}{8 * a.itemsize}" for a in feeds.values())
    subprocess.run([str(pnnx), path, f"inputshape={shapes}", "fp16=0"], check=True)
    net = ncnn.Net()
    net.opt.num_threads = 1
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    if net.load_param("model.ncnn.param") or net.load_model("model.ncnn.bin"):
        raise RuntimeError("ncnn does not load what pnnx wrote")
    # pnnx writes how the batch axis is dropped into a script that needs PyTorch. It is the first, if that is 1.
    arrays = [array[0] if array.ndim > 1 and len(array) == 1 else array for array in feeds.values()]
    arrays = [np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else np.int32) for array in arrays]
    extractor = net.create_extractor()
    for index, array in enumerate(arrays):
        extractor.input(f"in{index}", ncnn.Mat(array).clone())
    results = [extractor.extract(f"out{index}") for index in range(len(outputs))]
    if any(status for status, _ in results):
        raise RuntimeError("ncnn does not run what pnnx wrote")
    return [np.array(result) for _, result in results]


@dataclass(frozen=True)
class Runner:
    consumer: str  # As --for takes it.
    packages: tuple[str, ...]
    run: Callable[[str, Feeds, list[str]], list[Any]]
    needs_dynamic_dims: bool = False


RUNNERS = {
    "openvino": Runner("openvino", ("openvino",), run_openvino),
    "opencv": Runner("opencv", ("opencv-python-headless",), run_opencv),
    "tract": Runner("tract", ("tract",), run_tract),
    "tract-pins": Runner("tract", ("tract",), partial(run_tract, pins=True), needs_dynamic_dims=True),
    "mnn": Runner("mnn", ("MNN",), run_mnn),
    "ncnn": Runner("ncnn", ("pnnx", "ncnn"), run_ncnn),
}

if __name__ == "__main__":
    runner, model, feeds_file, *output_names = sys.argv[1:]
    with np.load(feeds_file) as stored:
        given = {str(name): stored[f"arr_{index}"] for index, name in enumerate(stored["names"])}
    np.savez("outputs.npz", *RUNNERS[runner].run(model, given, output_names))
