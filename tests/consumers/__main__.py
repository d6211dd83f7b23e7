"""Takes models through OpenVINO, OpenCV, tract, MNN and ncnn, before and after simplifying.

Fails if a consumer ran a model correctly and does not after `onnxtrim --for` it, or runs more results of a peer.
"""

import argparse
import json
import shlex
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import onnx

from tests.consumers.cases import PEERS, Case, Settings, is_dynamic
from tests.consumers.runners import RUNNERS

ROOT = Path(__file__).parents[2]
TOOLS = ["original", "onnxtrim", "--for", *PEERS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/test-consumers", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        type=Path,
        default=[Path(__file__).with_name("models")],
        help="files under 2 GiB, or folders to search for them; a few tiny models if left out",
    )
    parser.add_argument(
        "--sizes", type=Path, help='JSON such as {"MODEL": {"seq": 9, "shape:x": [1, 3], "value:n": 2}}'
    )
    parser.add_argument("--runners", nargs="+", choices=RUNNERS, default=list(RUNNERS))
    parser.add_argument("--no-peers", action="store_true", help="leave out onnxsim and onnxslim")
    parser.add_argument("--flags", default="", help="further flags for onnxtrim, as in --flags=--aggressive")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each conversion")
    parser.add_argument("--verbose", action="store_true", help="print why each conversion failed")
    return parser.parse_args()


def find_cases(arguments: argparse.Namespace) -> Iterator[tuple[str, Case]]:
    command = [str(ROOT / ".venv/bin/onnxtrim"), *shlex.split(arguments.flags)]
    settings = Settings(ROOT / "build-consumers/cache", command, arguments.timeout)
    sizes = json.loads(arguments.sizes.read_text()) if arguments.sizes else {}
    for given in arguments.models:
        for path in sorted([*given.rglob("*.onnx"), *given.rglob("*.onnxtxt")]) if given.is_dir() else [given]:
            name = path.resolve().parent.name if path.stem == "model" else path.stem
            yield f"{name}, pinned", Case(path, sizes.get(name, {}), True, settings)
            if is_dynamic(onnx.load(path, load_external_data=False)):
                yield f"{name}, dynamic", Case(path, sizes.get(name, {}), False, settings)


def print_row(title: str, runner: str, cells: list[str]) -> None:
    print(f"{title:32}{runner:12}" + "".join(f"{cell:10}" for cell in cells).rstrip(), flush=True)


def main() -> int:
    arguments = parse_arguments()
    warnings.filterwarnings("ignore", "The onnxtxt format is experimental")
    peers = () if arguments.no_peers else PEERS
    tools = [tool for tool in TOOLS if tool in peers or tool not in PEERS]
    passed: Counter[tuple[str, str]] = Counter()
    tried: Counter[str] = Counter()
    faults = []
    print_row("", "", tools)
    for title, case in find_cases(arguments):
        for runner in arguments.runners:
            if RUNNERS[runner].needs_dynamic_dims and not case.is_dynamic:
                continue
            outcomes = {tool: case.outcome(runner, tool) for tool in tools}
            print_row(title, runner, [verdict for verdict, _ in outcomes.values()])
            for tool, (_, reason) in outcomes.items():
                if reason and arguments.verbose:
                    print(f"    {tool}: {reason!a}")
            correct = [tool for tool, (verdict, _) in outcomes.items() if verdict == "ok"]
            tried[runner] += 1
            passed.update((runner, tool) for tool in correct)
            if "original" in correct and "--for" not in correct:
                faults.append(f"{runner} no longer runs {title}")
    if not tried:
        sys.exit("there is no model to try")
    print()
    for runner, count in tried.items():
        print_row(f"Correct, of {count}", runner, [str(passed[runner, tool]) for tool in tools])
        faults += [
            f"{runner} runs more of {peer}'s" for peer in peers if passed[runner, peer] > passed[runner, "--for"]
        ]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


sys.exit(main())
