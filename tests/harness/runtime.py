"""Running a model in ONNX Runtime, by default exactly as it is written."""

import contextlib
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort
from onnx import TensorProto, numpy_helper

from tests.harness.graphs import copy_of

ort.set_default_logger_severity(4)


class RunError(Exception):
    """ONNX Runtime could not load or run a model. Its own errors share no base class."""


class Session:
    """Takes a ModelProto or a path."""

    def __init__(self, model, optimised=False):
        options = ort.SessionOptions()
        if not optimised:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # Buffers are reused between dims of one name, which may have different sizes.
        options.enable_mem_reuse = options.enable_mem_pattern = options.enable_cpu_mem_arena = False
        ort.set_seed(1)  # It adds the node's index, and the seeds 0 and 1 give the same numbers.
        source = model if isinstance(model, os.PathLike) else model.SerializeToString()
        try:
            self._session = ort.InferenceSession(source, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:
            raise RunError(str(error)) from None

    def run(self, feeds):
        try:
            return self._session.run(None, feeds)
        except Exception as error:
            raise RunError(str(error)) from None

    def successful_runs(self, all_feeds):
        """Pairs of feeds and outputs, without the feeds on which the model fails."""
        runs = []
        for feeds in all_feeds:
            with contextlib.suppress(RunError):
                runs.append((feeds, self.run(feeds)))
        return runs


def _bfloat16_values(model):
    names = set()
    for node in model.graph.node:
        types = [attribute.i for attribute in node.attribute if attribute.name == "to"]
        if types == [TensorProto.BFLOAT16] or (not types and names.intersection(node.input[:1])):
            names.update(node.output)
    return names


class Tracer:
    """Runs a model and returns every value of its main graph by name, but for bfloat16, which NumPy lacks."""

    def __init__(self, model):
        exposed = copy_of(model)
        graph = exposed.graph
        outputs = {o.name for o in graph.output}
        hidden = _bfloat16_values(model)
        for name in [o for node in graph.node for o in node.output if o and o not in outputs and o not in hidden]:
            graph.output.add(name=name)
        self._names = [o.name for o in graph.output]
        self._weights = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
        self._session = Session(exposed)

    def run(self, feeds):
        return self._weights | feeds | dict(zip(self._names, self._session.run(feeds), strict=True))
