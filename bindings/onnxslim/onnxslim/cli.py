"""The onnxslim command. Its flags are the keywords of slim()."""

import argparse
import sys

import onnxslim
import onnxtrim
from onnxtrim import slim
from onnxtrim._slim import FUSION_PATTERNS, OPTIMIZATIONS, slim_to_file

__all__ = ["main", "slim"]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("onnxslim", description="Simplifies an ONNX model with onnxtrim.")
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="the input and the output, or with --inspect any models")
    add("--input-shapes", nargs="+", metavar="NAME:DIMS", help="change inputs' shapes; -1 is a dynamic dim")
    add("--inputs", nargs="+", metavar="NAME[:TYPE]", help="start the model at these tensors")
    add("--outputs", nargs="+", metavar="NAME[:TYPE]", help="end the model at these tensors")
    add("--dtype", choices=["fp16", "fp32"], help="convert the floats")
    add("--no-shape-infer", action="store_true", help="store no inferred shapes")
    add("--skip-optimizations", nargs="+", choices=OPTIMIZATIONS, metavar="KIND", help="any of %(choices)s")
    add("--skip-fusion-patterns", nargs="+", choices=FUSION_PATTERNS, metavar="NAME", help="any of %(choices)s")
    add("--size-threshold", type=int, metavar="BYTES", help="store no larger folded tensor")
    add("--save-as-external-data", action="store_true", help="put the weights in a data file")
    add("--model-check", action="store_true", help="run both models, and write only a result that agrees")
    add("--model-check-inputs", nargs="+", metavar="NAME:DIMS|NAME:FILE.npy", help="check at these shapes or arrays")
    add("--inspect", action="store_true", help="describe the models, and change nothing")
    add("--dump-to-disk", action="store_true", help="with --inspect, list each model's nodes in a CSV file")
    add("--verbose", action="store_true", help="also list the rules that fired")
    add("-v", "--version", action="version", version=f"{onnxslim.__version__} (onnxtrim {onnxtrim.__version__})")
    return parser


def main() -> int:
    """Runs the command line on this process's arguments, and returns its exit status."""
    parser = _parser()
    keywords = vars(parser.parse_intermixed_args())
    models, inspects, dumps = (keywords.pop(name) for name in ("models", "inspect", "dump_to_disk"))
    if dumps and not inspects:
        parser.error("--dump-to-disk needs --inspect")
    if len(models) > 2 and not inspects:
        parser.error("more than an input and an output need --inspect")
    try:
        if inspects:
            slim(models, dump_to_disk=dumps)
            return 0
        return 0 if slim_to_file(models[0], models[1] if len(models) > 1 else None, keywords) else 1
    except onnxtrim.Error as error:
        print(f"onnxslim: {error}", file=sys.stderr)
        return 1
