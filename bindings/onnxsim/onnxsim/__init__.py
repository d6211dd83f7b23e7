"""onnxtrim under onnxsim's names."""

import importlib
import sys

import onnxtrim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from onnxsim import model_info, onnx_simplifier
    from onnxtrim import import_onnx_schemas, simplify
else:

    def __getattr__(name: str) -> object:
        """The command needs none of these, and importing onnx would take longer than most runs."""
        if name in ("model_info", "onnx_simplifier"):
            return importlib.import_module(f"onnxsim.{name}")
        if name in __all__:
            return getattr(onnxtrim, name)
        raise AttributeError(f"module 'onnxsim' has no attribute {name!r}; onnxtrim provides it, and only simplifies")


# The release whose interface this follows. Callers compare it with the least that they need.
__version__ = "0.8.1"
__all__ = ["import_onnx_schemas", "main", "model_info", "onnx_simplifier", "simplify"]


def main() -> None:
    """Runs the command line on this process's arguments, and exits unless that succeeds."""
    if sys.argv[1:] in (["-v"], ["--version"]):
        print(f"onnxsim {__version__} (onnxtrim {onnxtrim.__version__})")
    elif status := onnxtrim.main():
        sys.exit(status)
