"""What is installed, and programs that are built against it outside the source tree."""

import re
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

from tests.fronts.package import LIBRARY_PATH, PREFIX, PYTHON_COMMAND, ROOT, output_of

pytestmark = pytest.mark.usefixtures("folder")

# Exported networks, with generators in place of their weights.
NETWORKS = Path(onnx.__file__).parent / "backend/test/data/light"


@pytest.fixture(scope="module", params=["c", "cpp", "rust", "command"])
def front(request, tmp_path_factory):
    """A function that gives the command line for an input, an output and dims to pin."""
    if request.param == "command":
        return lambda *words: [PREFIX / "bin/onnxtrim", *words[:2], *(f"--set-dim={dim}" for dim in words[2:])]
    copy = tmp_path_factory.mktemp(request.param)
    source = shutil.copytree(ROOT / "examples" / request.param, copy / "examples/it")
    if request.param == "rust":
        shutil.copytree(ROOT / "bindings/rust", copy / "bindings/rust")
        output_of("cargo", "build", "--manifest-path", source / "Cargo.toml", "--target-dir", copy)
        return lambda *words: [copy / "debug/simplify", *words]
    output_of("cmake", "-S", source, "-B", copy / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={PREFIX}")
    output_of("cmake", "--build", copy / "build")
    return lambda *words: [copy / "build/simplify", *words]


@pytest.mark.parametrize(
    ("model", "dims"),
    [
        (NETWORKS / "light_shufflenet.onnx", []),
        (NETWORKS / "light_resnet50.onnx", []),
        (ROOT / "scripts/example.onnxtxt", ["batch=3"]),
    ],
    ids=["shufflenet", "resnet50", "pinned"],
)
def test_every_front_gives_the_python_commands_bytes(front, model, dims):
    expected = output_of(PYTHON_COMMAND, model, "expected.onnx", *(f"--set-dim={dim}" for dim in dims))
    # No Python is within reach.
    printed = subprocess.check_output(front(model, "found.onnx", *dims), env={"PATH": "", **LIBRARY_PATH}, text=True)
    assert Path("found.onnx").read_bytes() == Path("expected.onnx").read_bytes()
    assert " *" in printed
    assert printed.split("Note:")[0] in expected


def test_every_front_names_a_missing_file(front):
    result = subprocess.run(front("missing.onnx", "out.onnx"), env=LIBRARY_PATH, capture_output=True, text=True)
    assert result.returncode == 1
    assert "cannot read 'missing.onnx'" in result.stderr


def test_the_c_interface():
    flags = output_of("pkgconf", "--cflags", "--libs", "onnxtrim", PKG_CONFIG_PATH=str(PREFIX / "lib/pkgconfig"))
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsanitize=address"]
    output_of("cc", *strict, ROOT / "tests/fronts/c_interface.c", *flags.split(), "-o", "test")
    assert output_of("./test", **LIBRARY_PATH) == "passed\n"


def test_the_shared_library_exports_its_headers_functions_and_nothing_else():
    headers = "".join(path.read_text() for path in (PREFIX / "include").glob("*.h"))
    declared = re.findall(r"^ONNXTRIM_API .*?(\w+)\(", headers, re.MULTILINE)
    exported = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", PREFIX / "lib/libonnxtrim.so")
    assert sorted(exported.split()) == sorted(declared)


def test_the_cpp_headers_need_only_the_standard_library():
    headers = sorted((PREFIX / "include/onnxtrim").iterdir())
    assert [path.name for path in headers] == sorted(path.name for path in (ROOT / "include/onnxtrim").iterdir())
    included = output_of("c++", "-std=c++20", "-M", "-xc++", "-I", PREFIX / "include", *headers)
    assert not re.search(r"/(onnx|google|fmt|nlohmann|CLI)/", included.replace(str(PREFIX), ""))
