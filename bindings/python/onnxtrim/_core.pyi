from os import PathLike
from typing import Literal, TypeAlias

_Path: TypeAlias = str | PathLike[str]
_Summary: TypeAlias = tuple[dict[str, int], int]
_Check: TypeAlias = tuple[
    Literal["passed", "failed", "undecided"], str, list[str], dict[str, float], list[tuple[str, str]], str
]

version: str

def simplify(
    model: bytes | _Path, data_folder: _Path | None, output: _Path | None, settings: dict[str, object]
) -> tuple[bytes, _Summary, _Summary, list[tuple[str, int]], list[str], _Check | None]: ...
def check(
    original: bytes | _Path, other: bytes | _Path, data_folder: _Path | None, settings: dict[str, object]
) -> _Check: ...
def rules() -> list[tuple[str, str, str, str, list[str], bool, bool]]: ...
def run_command(arguments: list[bytes], /) -> int: ...
