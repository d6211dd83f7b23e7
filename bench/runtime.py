"""How fast ONNX Runtime loads and runs the results of onnxtrim and of other tools, on one thread."""

import json
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from bench.measure import Command, print_heading, print_row
from bench.peers import OURS, PEERS

ORIGINAL = "original"
TRANSFORMERS_OPTIMIZER = """import sys
from onnxruntime.transformers.optimizer import optimize_model
optimize_model(sys.argv[2], sys.argv[1], opt_level=0).save_model_to_file(sys.argv[3])"""
# That optimiser has to be told the kind of model. It is guessed from a word in the name, and is "bert" otherwise.
MODEL_TYPES = {"gpt2": "gpt2", "llama": "gpt2", "smollm": "gpt2", "t5": "t5", "whisper": "bart", "vit": "vit"}
MODEL_TYPES |= {"swin": "swin"}

Feeds = dict[str, Any]


def _tools(name: str) -> dict[str, Command]:
    kind = next((kind for word, kind in MODEL_TYPES.items() if word in name), "bert")
    tools: dict[str, Command] = {
        OURS: [OURS],
        "--for onnxruntime": [OURS, "--for", "onnxruntime"],
        "transformers.optimizer": [sys.executable, "-c", TRANSFORMERS_OPTIMIZER, kind],
    }
    simplifiers = [peer for peer in PEERS if peer != "onnxruntime" and find_spec(peer)]
    return tools | {peer: [sys.executable, *PEERS[peer]] for peer in simplifiers}


def _feeds(session: ort.InferenceSession, sizes: dict[str, int]) -> Feeds:
    """Masks are all true, other integers and flags are 0, and a dim without a size is 1."""
    generator, feeds = np.random.default_rng(0), {}
    for value in session.get_inputs():
        element = onnx.TensorProto.DataType.Value(value.type.removeprefix("tensor(").removesuffix(")").upper())
        dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
        shape = [dim if isinstance(dim, int) else sizes.get(dim, 1) for dim in value.shape]
        is_noise = dtype.kind == "f" and "mask" not in value.name
        array = generator.standard_normal(shape) if is_noise else np.full(shape, "mask" in value.name)
        feeds[value.name] = np.asarray(array, dtype)
    return feeds


def _load(model: Path, repeat: int) -> tuple[ort.InferenceSession, float]:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    times = []
    for _ in range(repeat):
        start = time.process_time()
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        times.append(time.process_time() - start)
    return session, min(times)


def _fastest_runs(sessions: dict[str, ort.InferenceSession], feeds: Feeds, repeat: int) -> dict[str, float]:
    """The sessions take turns, so that a busy moment of the machine does not fall on one of them."""
    times: dict[str, list[float]] = {tool: [] for tool in sessions}
    while len(times[ORIGINAL]) < 2 * repeat or sum(times[ORIGINAL]) < repeat / 4:
        for tool, session in sessions.items():
            start = time.process_time()
            session.run(None, feeds)
            times[tool].append(time.process_time() - start)
    return {tool: min(laps) for tool, laps in times.items()}


def _fused_blocks(model: Path) -> int:
    info = json.loads(subprocess.run([OURS, "info", model, "--json"], capture_output=True, check=True).stdout)
    return sum(count for op, count in info["operators"].items() if op.endswith("Attention"))


def _compare(name: str, model: Path, sizes: dict[str, int], scratch: Path, repeat: int) -> None:
    sessions, load_times, files = {}, {}, {ORIGINAL: model}
    sessions[ORIGINAL], load_times[ORIGINAL] = _load(model, repeat)
    feeds = _feeds(sessions[ORIGINAL], sizes)
    tools = _tools(name)
    for index, (tool, command) in enumerate(tools.items()):
        files[tool] = scratch / f"{index}.onnx"
        try:
            subprocess.run([*command, model, files[tool]], capture_output=True, check=True, cwd=scratch)
            session, load_times[tool] = _load(files[tool], repeat)
            session.run(None, feeds)
            sessions[tool] = session
        except Exception:  # The errors of ONNX Runtime have no narrower base.
            print_row(name, tool, "", "", "", "FAILED")
    run_times = _fastest_runs(sessions, feeds, repeat)
    for tool, seconds in run_times.items():
        run, load = f"{seconds * 1000:.2f} ms", f"{load_times[tool] * 1000:.0f} ms"
        print_row(name, tool, _fused_blocks(files[tool]), run, f"{seconds / run_times[ORIGINAL]:.2f}", load)


def run(models: dict[str, Path], sizes: dict[str, int], scratch: Path, repeat: int) -> None:
    print_heading("Model", "Tool", "Fused attention", "Run", "Over the original's", "Load")
    for name, model in models.items():
        scratch.mkdir()
        _compare(name, model, sizes, scratch, repeat)
        shutil.rmtree(scratch)
