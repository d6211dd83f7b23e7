"""The core's Executor over the onnxruntime wheel. Importing this module fails when that is not installed."""

import ctypes
import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from onnxtrim._arrays import ELEMENT_TYPES, STRING, RawTensor, elements_of, from_array, to_array

# onnxruntime reads this while it is being imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime as ort

ort.disable_telemetry_events()

Provider: TypeAlias = tuple[str, dict[str, str]]

_CPU = "CPUExecutionProvider"
_FATAL_ONLY = 4
_NUMPY_TYPES = {number for name, number in ELEMENT_TYPES.items() if name != "bfloat16"}
_NUMPY_TYPE_NAMES = {"float", "double", "string", *ELEMENT_TYPES} - {"bfloat16"}


def _to_runtime(tensor: RawTensor, prefers_numpy: bool) -> Any:
    """An array also suits releases before 1.23, whose OrtValue does not tell its size."""
    element_type, dims, data, _ = tensor
    if element_type == STRING or (prefers_numpy and element_type in _NUMPY_TYPES):
        return to_array(tensor)
    value = ort.OrtValue.ortvalue_from_shape_and_type(dims, element_type)
    if value.tensor_size_in_bytes() != len(data):
        raise ValueError(f"{len(data)} bytes do not fit a tensor of dims {dims}")
    if data:
        ctypes.memmove(value.data_ptr(), data, len(data))
    return value


def _from_runtime(value: Any) -> RawTensor:
    if isinstance(value, ort.OrtValue):
        if value.element_type() != STRING:
            size = value.tensor_size_in_bytes()
            return value.element_type(), value.shape(), ctypes.string_at(value.data_ptr(), size) if size else b"", []
        value = value.numpy()
    return from_array(value)


def available_providers() -> list[str]:
    return list(ort.get_available_providers())


def _options(data_folder: Path | None, custom_lib: Path | None) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    # How a sum is split among threads would show in the folded bytes.
    options.intra_op_num_threads = 1
    if data_folder is not None:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(data_folder))
    if custom_lib is not None:
        options.register_custom_ops_library(str(custom_lib.absolute() if custom_lib.exists() else custom_lib))
    return options


def _load(model: bytes | Path, options: Any, providers: Sequence[Provider] = ()) -> Any:
    providers = [*providers] or [(_CPU, {})]
    return ort.InferenceSession(model, sess_options=options, providers=providers, enable_fallback=False)


def optimize(model: bytes | Path, data_folder: Path | None, custom_lib: Path | None, output: Path) -> None:
    """Writes the model as the basic level leaves it, which brings in no operator of the runtime's own."""
    options = _options(data_folder, custom_lib)
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(output)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", f"{output.name}.data")
    _load(model, options)


def _run_interruptibly(run: Any, feeds: dict[str, Any], options: Any) -> Any:
    """Python handles Ctrl-C only in the main thread, and not while that is inside onnxruntime."""
    if threading.current_thread() is not threading.main_thread():
        return run(None, feeds, options)
    # Imported here because other threads may get this far after the interpreter has stopped taking new workers.
    from concurrent.futures import ThreadPoolExecutor

    worker = ThreadPoolExecutor(max_workers=1)
    try:
        return worker.submit(run, None, feeds, options).result()
    finally:
        options.terminate = True
        worker.shutdown(wait=False)


class Session:
    """A loaded model."""

    def __init__(
        self,
        model: bytes | Path,
        data_folder: Path | None = None,
        custom_lib: Path | None = None,
        profile_prefix: Path | None = None,
        providers: Sequence[Provider] = (),
        threads: int = 1,
    ) -> None:
        options = _options(data_folder, custom_lib)
        options.intra_op_num_threads = threads
        # Between runs, the cores are ours.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        if profile_prefix is not None:
            options.enable_profiling = True
            options.profile_file_prefix = str(profile_prefix)
        self._session = _load(model, options, providers)

    def end_profiling(self) -> Path:
        return Path(self._session.end_profiling())

    def _feeds(self, inputs: list[tuple[str, RawTensor]], prefers_numpy: bool) -> dict[str, Any]:
        declared = self._session.get_inputs()
        sequences: dict[str, list[Any]] = {entry.name: [] for entry in declared if "seq(" in entry.type}
        feeds: dict[str, Any] = {
            entry.name: sequences[entry.name] for entry in declared if entry.type.startswith("seq(")
        }
        for name, tensor in inputs:
            if name in sequences:
                feeds.setdefault(name, sequences[name]).append(to_array(tensor))
            else:
                feeds[name] = _to_runtime(tensor, prefers_numpy)
        return feeds

    def run(self, inputs: list[tuple[str, RawTensor]]) -> list[list[RawTensor]]:
        """Takes an entry for each element of a sequence or optional.

        Returns a list for each output: a tensor alone, the elements of a sequence or optional, or a map's keys and
        values.
        """
        options = ort.RunOptions()
        options.log_severity_level = _FATAL_ONLY
        # NumPy lacks types such as bfloat16, and an OrtValue does not give up a sequence's elements.
        types = [re.search(r"(\w+)\)*$", output.type) for output in self._session.get_outputs()]
        fits_numpy = all(name and name[1] in _NUMPY_TYPE_NAMES for name in types)
        feeds = self._feeds(inputs, fits_numpy)
        run = self._session.run if fits_numpy else self._session.run_with_ort_values
        outputs = _run_interruptibly(run, feeds, options)
        return [[_from_runtime(value) for value in elements_of(output)] for output in outputs]
