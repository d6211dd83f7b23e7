from os import PathLike
from typing import TypeAlias

_Path: TypeAlias = str | PathLike[str]
_Summary: TypeAlias = tuple[dict[str, int], int]

version: str

def simplify(
    model: bytes | _Path, data_folder: _Path | None, output: _Path | None, settings: dict[str, object]
) -> tuple[bytes, _Summary, _Summary, list[tuple[str, int]], list[str]]: ...
def rules() -> list[tuple[str, str, str, str, list[str], bool, bool]]: ...
def run_command(arguments: list[bytes], /) -> int: ...
