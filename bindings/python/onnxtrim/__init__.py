"""Simplifies ONNX models."""

# The command starts here, so this file imports nothing that the interpreter has not loaded already.
import os
import sys

from onnxtrim import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from onnxtrim._api import (
        CheckReport,
        LayerComparison,
        LayerError,
        ModelSummary,
        Refusal,
        Report,
        Rule,
        TargetReport,
        list_rules,
    )
    from onnxtrim._errors import CheckError, Error, FileError, InternalError, InvalidModelError, InvalidOptionError
    from onnxtrim._functions import check, info, predict_refusals, simplify, simplify_file, simplify_with_report
    from onnxtrim._schemas import import_onnx_schemas
    from onnxtrim._slim import slim
    from onnxtrim._steps import evaluate_shape_values, fold_constants, infer_shapes
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'onnxtrim' has no attribute {name!r}")
        from importlib import import_module

        homes = ("_errors", "_functions", "_api", "_schemas", "_steps", "_slim")
        modules = (import_module(f"onnxtrim.{home}") for home in homes)  # Only as many as it takes.
        return next(getattr(module, name) for module in modules if hasattr(module, name))


__version__ = _core.version
__all__ = [
    "CheckError",
    "CheckReport",
    "Error",
    "FileError",
    "InternalError",
    "InvalidModelError",
    "InvalidOptionError",
    "LayerComparison",
    "LayerError",
    "ModelSummary",
    "Refusal",
    "Report",
    "Rule",
    "TargetReport",
    "check",
    "evaluate_shape_values",
    "fold_constants",
    "import_onnx_schemas",
    "infer_shapes",
    "info",
    "list_rules",
    "main",
    "predict_refusals",
    "simplify",
    "simplify_file",
    "simplify_with_report",
    "slim",
]


def _run_command(arguments: list[str]) -> int:
    if sys.platform == "win32":
        import locale

        locale.setlocale(locale.LC_CTYPE, ".UTF-8")  # So that the C++ library takes the arguments for what they are.
    return _core.run_command([os.fsencode(word) for word in arguments])


def main(arguments: list[str] | None = None) -> int:
    """Runs the command line, by default on this process's arguments, and returns its exit status."""
    try:
        from onnxtrim._shutdown import calls_core

        if sys.stdout is not None:
            sys.stdout.flush()
        return calls_core(_run_command)(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return 130


def _run_and_exit() -> None:
    # Everything is written and flushed by then; shutting the interpreter down would only take time.
    os._exit(_run_command(sys.argv[1:]))
