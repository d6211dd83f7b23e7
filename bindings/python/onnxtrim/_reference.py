"""The core's Session over onnx.reference, for a check where ONNX Runtime is not installed."""

from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from onnxtrim._arrays import RawTensor, elements_of, from_array, to_array


class Session:
    """A loaded model. It takes and gives what _runtime.Session does."""

    def __init__(self, path: Path) -> None:
        model = onnx.load_model(path, format="protobuf")
        self._sequences = [entry.name for entry in model.graph.input if entry.type.HasField("sequence_type")]
        self._optionals = [entry.name for entry in model.graph.input if entry.type.HasField("optional_type")]
        self._evaluator = ReferenceEvaluator(model)

    def run(self, inputs: list[tuple[str, RawTensor]]) -> list[list[RawTensor]]:
        feeds = dict.fromkeys(self._optionals) | {name: to_array(tensor) for name, tensor in inputs}
        for sequence in self._sequences:
            feeds[sequence] = [to_array(tensor) for name, tensor in inputs if name == sequence]
        with np.errstate(all="ignore"):
            outputs = self._evaluator.run(None, feeds)
        return [[from_array(value) for value in elements_of(output)] for output in outputs]
