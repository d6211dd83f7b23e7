"""A model at some sizes, the files that the simplifiers make of it, and what a consumer makes of those."""

import contextlib
import hashlib
import importlib.metadata
import inspect
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.consumers import runners
from tests.consumers.runners import RUNNERS
from tests.harness.feeds import declared_dims, fed_inputs, make_feeds
from tests.harness.runtime import Session

PEERS = ("onnxsim", "onnxslim")
DEFAULT_SIZE = 64
TOLERANCE = 0.01  # Of an output's largest magnitude. Consumers approximate more than rounding does.
QUIET_AND_SERIAL = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RUST_BACKTRACE": "0"}


@dataclass(frozen=True)
class Settings:
    cache: Path
    onnxtrim: list[str]
    timeout: float


def digest(*parts: bytes | str) -> str:
    hashes = (hashlib.sha256(part.encode() if isinstance(part, str) else part).digest() for part in parts)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:24]


def call(command: list[str | Path], folder: Path | str, timeout: float) -> str | None:
    """What went wrong, if anything. Raises TimeoutExpired, after ending the command and its children."""
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | QUIET_AND_SERIAL, start_new_session=True, **pipes
    ) as process:
        try:
            said, _ = process.communicate(timeout=timeout)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    return f"exit {process.returncode}: {said[-600:]}" if process.returncode else None


def difference(expected: list[Any], found: list[Any]) -> str | None:
    """Dims of 1 are ignored, since ncnn has no batch axis."""
    for index, (wanted, given) in enumerate(zip(expected, found, strict=True)):
        wanted, given = np.squeeze(wanted).astype(float), np.squeeze(given).astype(float)
        if wanted.shape != given.shape:
            return f"output {index} is {given.shape}, not {wanted.shape}"
        limit = TOLERANCE * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        if not np.allclose(given, wanted, rtol=0, atol=limit, equal_nan=True):
            return f"output {index} is off by {np.abs(given - wanted).max():.3g}, where {limit:.3g} is allowed"
    return None


def is_dynamic(model: onnx.ModelProto) -> bool:
    return any(isinstance(dim, str) for value in fed_inputs(model) for dim in declared_dims(value.type))


class Case:
    """`sizes` is a binding as in tests/harness/feeds.py. A pinned case declares the sizes that it is fed."""

    def __init__(self, path: Path, sizes: dict[str, Any], pinned: bool, settings: Settings) -> None:
        self.settings = settings
        model = onnx.load(path)
        self.outputs = [value.name for value in model.graph.output]
        self.feeds = self._make_feeds(model, sizes)
        self.is_dynamic = is_dynamic(model) and not pinned
        for value in fed_inputs(model) if pinned else []:
            for dim, size in zip(value.type.tensor_type.shape.dim, self.feeds[value.name].shape, strict=True):
                dim.dim_value = size
        serialized = model.SerializeToString()
        self.folder = settings.cache / digest(
            serialized, *(f"{a.shape}{digest(a.tobytes())}" for a in self.feeds.values())
        )
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "original.onnx").write_bytes(serialized)
        np.savez(self.folder / "feeds.npz", *self.feeds.values(), names=list(self.feeds))

    @staticmethod
    def _make_feeds(model: onnx.ModelProto, sizes: dict[str, Any]) -> dict[str, Any]:
        shapes = {}
        for value in fed_inputs(model):
            dims = enumerate(declared_dims(value.type))
            shape = [sizes.get(d, DEFAULT_SIZE if axis else 1) if isinstance(d, str) else d for axis, d in dims]
            shapes[f"shape:{value.name}"] = shape
        feeds = make_feeds(model, shapes | sizes)
        # A row that hides everything has no well-defined softmax.
        return {name: np.ones_like(array) if "mask" in name else array for name, array in feeds.items()}

    @cached_property
    def expected(self) -> list[Any]:
        outputs: list[Any] = Session(self.folder / "original.onnx").run(self.feeds)
        return outputs

    def simplified(self, tool: str, consumer: str) -> Path | None:
        """The tool's result, or None if it has none. A peer runs once; onnxtrim, which changes, every time."""
        source = self.folder / "original.onnx"
        if tool == "original":
            return source
        if tool in PEERS:
            target = self.folder / f"{tool}-{importlib.metadata.version(tool)}.onnx"
            command, done = [sys.executable, "-m", tool, source, target], target.with_suffix(".done")
            if not done.exists():
                done.write_text(call(command, self.folder, self.settings.timeout) or "")
            return None if done.read_text() else target
        target = self.folder / "onnxtrim.onnx"
        program, *flags = self.settings.onnxtrim
        flags += ["--for", consumer] if tool == "--for" else []
        if fault := call([program, source, target, "--quiet", *flags], self.folder, self.settings.timeout):
            raise RuntimeError(f"onnxtrim failed with {fault}")
        return target

    def outcome(self, name: str, tool: str) -> tuple[str, str]:
        """The verdict, which is ok, wrong, fails or slow, and the reason. All but slow are cached."""
        runner = RUNNERS[name]
        try:
            model = self.simplified(tool, runner.consumer)
            if model is None:
                return "fails", f"{tool} has no result"
            versions = map(importlib.metadata.version, runner.packages)
            code = inspect.getsource(getattr(runner.run, "func", runner.run)) + inspect.getsource(difference)
            record = self.folder / f"{name}-{digest(model.read_bytes(), code, *versions)}.json"
            if not record.exists():
                record.write_text(json.dumps(self._convert(name, model)))
        except subprocess.TimeoutExpired:
            return "slow", f"over {self.settings.timeout} s"
        verdict, reason = json.loads(record.read_text())
        return verdict, reason

    def _convert(self, name: str, model: Path) -> tuple[str, str]:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "model.onnx").symlink_to(model)
            command = [sys.executable, runners.__file__, name, "model.onnx", self.folder / "feeds.npz"]
            if fault := call([*command, *self.outputs], scratch, self.settings.timeout):
                return "fails", fault
            with np.load(Path(scratch, "outputs.npz")) as stored:
                found = [stored[key] for key in stored.files]
        fault = difference(self.expected, found) if len(found) == len(self.outputs) else "outputs are missing"
        return ("wrong", fault) if fault else ("ok", "")
