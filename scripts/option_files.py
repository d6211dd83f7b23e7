"""Writes what follows from the installed package's table of options: Python's signatures, JavaScript's and the page."""

import json
import textwrap
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from onnxtrim import _core

ROOT = Path(__file__).parent.parent
NOTICE = "Written by scripts/document-options. Change src/job/option_table.cc instead."


@dataclass(frozen=True)
class Kind:
    python: str
    typescript: str
    separator: str = ""  # On the command line, between a name and its value.
    python_help: str = ""


KINDS = {
    "switch": Kind("bool", "boolean"),
    "name": Kind("str", "string"),
    "count": Kind("int", "number"),
    "number": Kind("float", "number"),
    "size": Kind("str | int", "Size", python_help='In bytes, or as in "10MB".'),
    "opset": Kind('int | Literal["latest"]', 'number | "latest"'),
    "path": Kind("Path", "string"),
    "input shape": Kind("Shapes", "Shapes", ":", "They go by input name, None being the only input."),
    "dim value": Kind("Mapping[str, int]", "Record<string, number>", "="),
    "input value": Kind("Mapping[str, object]", "Record<string, InputValue>", "=", "They go by input name."),
    "renaming": Kind("Mapping[str, str]", "Record<string, string>", "=", "All other options go by the old names."),
    "input data": Kind(
        "Mapping[str, object]",
        "Record<string, string>",
        ":",
        "They go by input name. A sequence is a list of arrays, an absent optional None.",
    ),
    "provider": Kind("Providers", "readonly string[]", python_help="Names, or (name, options) pairs."),
}


@dataclass(frozen=True)
class Option:
    group: str
    usage: str
    letter: str
    python: str
    javascript: str
    kind: str
    description: str
    choices: list[str]
    preset: str
    uses: list[str]

    @property
    def is_list(self) -> bool:
        return "..." in self.usage and self.kind in ("name", "path")

    @property
    def is_number_list(self) -> bool:
        return "..." in self.usage and self.kind == "number"

    @property
    def may_be_bare(self) -> bool:
        return self.usage.endswith("]")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    default: str | None
    help: str


def python_parameter(option: Option) -> Parameter:
    name, _, when_on = option.python.partition("=")
    kind = KINDS[option.kind]
    type_ = f"Literal{json.dumps(option.choices)}" if option.choices else kind.python
    text = f"{option.description}. {kind.python_help}".strip()
    if option.kind == "switch":
        return Parameter(name, type_, str(when_on == "False"), f"If {when_on}: {text}")
    if option.preset:
        return Parameter(name, type_, option.preset if option.kind == "count" else json.dumps(option.preset), text)
    if option.is_number_list:
        type_ = "float | Iterable[float]"
    if option.may_be_bare and option.kind == "path":
        text += ' "" picks the default name.'
    return Parameter(name, f"Iterable[{type_}] | None" if option.is_list else f"{type_} | None", "None", text)


MODEL = Parameter("model", "Model", None, "A ModelProto, its bytes, or a path. A file's external data lies beside it.")
DATA_FOLDER = Parameter("data_folder", "Path | None", "None", "Where the external data of a ModelProto or bytes lies.")
CHECK_PROGRESS = Parameter(
    "on_check_progress",
    "Callable[[str, int, int], object] | None",
    "None",
    "Is told each step of the check, how many of its runs or pieces are done, and their total. Without it, a terminal "
    "shows that.",
)
# What is no option of the other fronts, or has forms that they lack.
OWN_PARAMETERS = [
    Parameter(
        "function_rewrite_rules",
        "RewriteRules | None",
        "None",
        "(pattern, replacement) pairs of FunctionProto, or a file of them in ONNX text.",
    ),
    Parameter(
        "custom_rewriter",
        "Rewriter | None",
        "None",
        "Gets the model each time our rewrites have settled. It returns a new model, None after editing it in place, "
        "or False for no change.",
    ),
    DATA_FOLDER,
    CHECK_PROGRESS,
    Parameter(
        "output_path", "Path | None", "None", "Also writes the result there. simplify_file() saves reading it back."
    ),
]
ONNXSIM_POSITIONAL = """check_n perform_optimization skip_fuse_bn overwrite_input_shapes test_input_shapes
    skipped_optimizers skip_constant_folding skip_shape_inference input_data dynamic_input_shape custom_lib
    include_subgraph unused_output tensor_size_threshold mutable_initializer"""

PYTHON_HEAD = f'''"""The functions that take options."""

# {NOTICE}

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import onnx

from onnxtrim import _api
from onnxtrim._api import CheckReport, Report, TargetReport
from onnxtrim._arguments import Model, Path, Providers, Shapes
from onnxtrim._extensions import Rewriter, RewriteRules
'''


def python_function(name: str, positional: list[Parameter], named: list[Parameter], result: str, summary: str) -> str:
    """A summary that ends in "Args:" is followed by them."""

    def declare(parameter: Parameter) -> str:
        return f"    {parameter.name}: {parameter.type}{f' = {parameter.default}' if parameter.default else ''},\n"

    doc = summary
    if summary.endswith("Args:"):
        for parameter in positional + named:
            line = f"{parameter.name}: {parameter.help}"
            doc += "\n" + textwrap.fill(line, 120, initial_indent=" " * 8, subsequent_indent=" " * 12)
        doc += "\n    "
    parameters = "".join(map(declare, positional)) + "    *,\n" + "".join(map(declare, named))
    return f'\n\ndef {name}(\n{parameters}) -> {result}:\n    """{doc}"""\n    return _api.{name}(locals())\n'


def python_functions(options: list[Option]) -> str:
    def parameters(use: str, own: list[Parameter]) -> dict[str, Parameter]:
        taken = [option for option in options if option.python and option.kind != "answer" and use in option.uses]
        return {parameter.name: parameter for parameter in [*map(python_parameter, taken), *own]}

    named = parameters("simplify", OWN_PARAMETERS)
    positional = [MODEL, *map(named.pop, ONNXSIM_POSITIONAL.split())]
    text = PYTHON_HEAD + python_function(
        "simplify",
        positional,
        [*named.values()],
        "tuple[onnx.ModelProto, bool]",
        """Simplifies a model, and leaves the argument as it is. The positional parameters are onnxsim's.

    The flag that it returns is False, with a warning that says why, when the check fails. It raises CheckError when the
    check could not be made, and otherwise another subclass of Error, whose message names the cause.

    Args:""",
    )
    text += python_function(
        "simplify_with_report",
        positional,
        [*named.values()],
        "tuple[onnx.ModelProto, Report]",
        "Does what simplify() does, and returns a Report for the flag. A check that does not pass raises nothing.",
    )
    output = Parameter(named.pop("output_path").name, "Path", None, "")
    text += python_function(
        "simplify_file",
        [MODEL, output, positional[1]],
        [*positional[2:], *named.values()],
        "Report",
        "Writes the result as the command does, and loads no weight that stays as it is. The options are simplify()'s.",
    )
    looking = parameters("info", [])
    summary = "What `onnxtrim info --json` prints: a model's inputs, outputs, operators and costs.\n\n    Args:"
    text += python_function("info", [MODEL], [*looking.values()], "dict[str, Any]", summary)
    del looking["tensors"]
    text += python_function(
        "predict_refusals",
        [MODEL],
        [*looking.values()],
        "TargetReport",
        "Tells what a target will refuse, what a run would lower, and what would remain. The options are simplify()'s.",
    )
    checking = parameters("check", [DATA_FOLDER, CHECK_PROGRESS])
    del checking["check_n"]
    operands = [
        Parameter("original", "Model", None, "A ModelProto, its bytes, or a path. Inputs are chosen that it accepts."),
        Parameter("other", "Model", None, "The model that should do the same."),
        Parameter("check_n", "int", "3", "The number of runs, each at other sizes."),
    ]
    summary = "Runs two models in ONNX Runtime on the same inputs, and compares their outputs by name.\n\n    Args:"
    return text + python_function("check", operands, [*checking.values()], "CheckReport", summary)


TYPESCRIPT_HEAD = f"""// {NOTICE}

/** Dims by input name. */
export type Shapes = Record<string, readonly number[]>;
/** A number of bytes, or text such as "1.5GB". */
export type Size = number | string;
/** A tensor's elements, or the name of a .npy file. */
export type InputValue = number | bigint | boolean | string | readonly (number | bigint | boolean)[];
"""


def typescript_types(options: list[Option]) -> str:
    def member(option: Option) -> str:
        type_ = " | ".join(map(json.dumps, option.choices)) or KINDS[option.kind].typescript
        type_ = f"readonly {type_}[]" if option.is_list else type_
        type_ = "number | readonly number[]" if option.is_number_list else type_
        return f"  /** {option.description}. */\n  {option.javascript}?: {'boolean | ' * option.may_be_bare}{type_};\n"

    typed = [option for option in options if "typescript" in option.uses]
    model = "".join(member(option) for option in typed if "library info" in option.uses)
    run = "".join(member(option) for option in typed if "library info" not in option.uses)
    return (
        f"{TYPESCRIPT_HEAD}\n/** The flags that also change what `info` says. */\n"
        f"export interface ModelFlags {{\n{model}}}\n\nexport interface RunFlags {{\n{run}}}\n"
    )


def javascript_separators(options: list[Option]) -> str:
    rows = [(option.javascript, KINDS[option.kind].separator) for option in options if option.kind != "answer"]
    entries = "".join(f'  {name}: "{separator}",\n' for name, separator in rows if separator)
    return f"// {NOTICE}\n\n// What joins a name to its value.\nexport const SEPARATORS = {{\n{entries}}};\n"


PAGE_HEAD = f"""# Options

<!-- {NOTICE} -->

Every option of [the command and Python](usage.md) and of [JavaScript](web.md). [C and Rust](embedding.md) take
the flags. Values in brackets may be left out, and dots stand for any number of them. `onnxtrim INPUT OUTPUT` and
`batch` take the options; the last column names the other subcommands that do.
"""


def page(options: list[Option]) -> str:
    def row(option: Option) -> str:
        flag = f"-{option.letter}, {option.usage}" if option.letter else option.usage
        names = flag, option.python, option.javascript if "typescript" in option.uses else ""
        others = ", ".join(f"`{use}`" for use in option.uses if use in ("check", "info", "diff"))
        cells = [f"`{name}`" if name else "" for name in names]
        cells += [option.description.replace("|", r"\|"), others if "simplify" in option.uses else f"{others} only"]
        return f"| {' | '.join(cells)} |\n"

    text = PAGE_HEAD
    for group, members in groupby(options, lambda option: option.group):
        text += f"\n## {group}\n\n| Flag | Python | JavaScript | Effect | Also in |\n|---|---|---|---|---|\n"
        text += "".join(map(row, members))
    return text


def render() -> dict[Path, str]:
    options = [Option(**row) for row in _core.options()]
    return {
        ROOT / "bindings/python/onnxtrim/_functions.py": python_functions(options),
        ROOT / "bindings/js/src/flags.d.ts": typescript_types(options),
        ROOT / "bindings/js/src/separators.js": javascript_separators(options),
        ROOT / "docs/options.md": page(options),
    }


if __name__ == "__main__":
    for path, contents in render().items():
        path.write_text(contents, encoding="utf-8")
