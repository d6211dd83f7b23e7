"""Times onnxtrim, and prints Markdown tables. Scratch files go to TMPDIR."""

import argparse
import os
import tempfile
from pathlib import Path

import onnx

from bench import (
    check_cost,
    faults,
    float16,
    growth,
    headline,
    interfaces,
    memory,
    peers,
    public_models,
    runtime,
    speed,
)
from bench.networks import NETWORKS

CACHE = Path(__file__).parents[1] / "build-bench" / "models"

BENCHMARKS = {
    "headline": "the README's table, on eight published models; it downloads about 600 MiB (the default)",
    "peers": "beside other simplifiers and a file copy, on generated models or yours",
    "speed": "only the ratios: over a copy, in place, and against the fastest peer's command and call",
    "runtime": "how fast ONNX Runtime loads and runs each tool's result",
    "commands": "each feature of the command",
    "calls": "the Python call beside those of onnxsim and onnxslim",
    "growth": "graphs of up to a million nodes, also with the reporting flags",
    "check": "three runs of the check, beside bare ONNX Runtime loading and running both models",
    "faults": "how many planted faults the check catches",
    "float16": "--dtype float16 beside other converters: validity, size, overflow, error and time",
    "accuracy": "int8 and float16 made from trained models, before and after; it installs PyTorch",
    "memory": "models of 4 GiB, and one larger than this machine's memory, which takes that much disk",
}


def _models(given: list[Path], folder: Path) -> dict[str, Path]:
    if given:
        paths = [file for path in given for file in (sorted(path.rglob("*.onnx")) if path.is_dir() else [path])]
        return {path.parent.name if path.stem == "model" else path.stem: path for path in map(Path.absolute, paths)}
    for name, make in NETWORKS.items():
        onnx.save(make(), folder / f"{name}.onnx")
    return {name: folder / f"{name}.onnx" for name in NETWORKS}


def main() -> None:
    listing = "\n".join(f"  {name:10}{summary}" for name, summary in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", nargs="?", choices=BENCHMARKS, default="headline")
    parser.add_argument("models", nargs="*", type=Path, help="your own files or folders, instead of the generated ones")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median counts")
    parser.add_argument("--chart", type=Path, metavar="FILE.png", help="also draw the times of `peers`")
    parser.add_argument("--sizes", nargs="+", default=[], metavar="DIM=N", help="of the inputs in `runtime`; else 1")
    parser.add_argument("--faults", type=int, default=500, metavar="N", help="how many `faults` plants")
    parser.add_argument("--seed", type=int, default=0, help="picks the faults")
    published = list(public_models.MODELS)
    parser.add_argument("--only", nargs="+", choices=published, default=published, help="the models of `headline`")
    parser.add_argument("--cache", type=Path, default=CACHE, metavar="FOLDER", help="where `headline` keeps them")
    args = parser.parse_intermixed_args()
    if args.benchmark == "headline" and (args.models or args.chart):
        parser.error("for your own models or a chart, run `scripts/bench peers`")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        scratch = folder / "scratch"
        match args.benchmark:
            case "headline":
                headline.run(args.only, args.cache, scratch, args.repeat)
            case "peers":
                seconds = peers.run(_models(args.models, folder), scratch, args.repeat)
                if args.chart:
                    peers.draw(seconds, args.chart)
            case "speed":
                speed.run(_models(args.models, folder), scratch, args.repeat)
            case "runtime":
                sizes = {name: int(size) for name, size in (pair.rsplit("=", 1) for pair in args.sizes)}
                runtime.run(_models(args.models, folder), sizes, scratch, args.repeat)
            case "commands":
                interfaces.time_commands(_models(args.models, folder), scratch, args.repeat)
            case "calls":
                interfaces.time_calls(_models(args.models, folder), scratch, args.repeat)
            case "check":
                check_cost.run(_models(args.models, folder), scratch, args.repeat)
            case "faults":
                faults.run(_models(args.models, folder), args.faults, args.seed)
            case "float16":
                float16.run(_models(args.models, folder), scratch, args.repeat)
            case "growth":
                growth.run(scratch, args.repeat)
            case "accuracy":
                # Only this one needs PyTorch.
                from bench import accuracy

                accuracy.run(scratch)
            case "memory":
                memory.run(scratch)


if __name__ == "__main__":
    main()
