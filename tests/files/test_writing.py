"""Whatever happens during a write, the input and any earlier output stay whole."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.files.command import listing, refuse, run, snapshot, succeed
from tests.files.models import holding, save, save_pair, weight, weights_in

pytestmark = pytest.mark.usefixtures("folder")

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="preloads a library")


@pytest.fixture(scope="module")
def interrupt(tmp_path_factory):
    """Makes the environment in which the command gets a signal at a given step of its writing."""
    library = tmp_path_factory.mktemp("preload") / "interrupt.so"
    source = Path(__file__).with_name("interrupt_at_step.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return lambda number, step: {**os.environ, "LD_PRELOAD": str(library), "SIGNAL": f"{number:d}", "STEP": str(step)}


def test_the_output_may_be_the_input():
    succeed(save(holding(weight(size=100_000))), "in.onnx")
    assert listing() == ["in.onnx"]
    assert weights_in("in.onnx") == {"w": weight(size=100_000).raw_data}


@pytest.mark.parametrize("location", ["in.onnx.data", "weights"])
def test_the_output_may_be_the_input_with_external_data(location):
    weights = save_pair("in.onnx", location)
    succeed("in.onnx", "./in.onnx")
    assert listing() == sorted({"in.onnx", "in.onnx.data", location})
    assert weights_in("in.onnx") == weights


def test_the_same_input_gives_the_same_bytes():
    save_pair("in.onnx", "weights")
    succeed("in.onnx", "out.onnx")
    first = snapshot()
    succeed("in.onnx", "out.onnx")
    assert snapshot() == first
    succeed("out.onnx", "out.onnx")
    assert snapshot() == first


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_data_of_an_input_that_lives_on_is_not_replaced(link):
    weights = save_pair("in.onnx", "out.onnx.data")
    if link:
        link("in.onnx", "out.onnx")
    assert "out.onnx.1.data" in succeed("in.onnx", "out.onnx")
    assert weights_in("in.onnx") == weights_in("out.onnx") == weights


def test_links_at_the_output_are_replaced_and_not_followed():
    weights = save_pair("in.onnx", "weights")
    for name in ("out.onnx", "out.onnx.data"):
        Path(name).symlink_to(save(b"precious", f"other/{name}"))
    succeed("in.onnx", "out.onnx")
    assert weights_in("out.onnx") == weights
    assert [path.read_bytes() for path in Path("other").iterdir()] == [b"precious"] * 2


def test_a_private_file_stays_private():
    Path(save(holding(weight()))).chmod(0o600)
    succeed("in.onnx", "in.onnx", "--save-as-external-data")
    assert [os.stat(name).st_mode & 0o777 for name in listing()] == [0o600, 0o600]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("missing/out.onnx", "there is no folder 'missing'"),
        ("folder", "it is a folder"),
        ("pipe", "not a regular file"),
        ("weights", "it holds the input's weights"),
        ("out.onnxtxt", "binary ONNX"),
        ("blocked.onnx", "'blocked.onnx.data': it is a folder"),
    ],
)
def test_bad_output(output, cause):
    save_pair("in.onnx", "weights")
    os.mkdir("folder")
    os.mkdir("blocked.onnx.data")
    os.mkfifo("pipe")
    assert cause in refuse("in.onnx", output)


@pytest.mark.parametrize("output", ["new.onnx", "old.onnx", "in.onnx"])
@pytest.mark.parametrize("flags", [[], ["--save-as-external-data"]])
def test_a_write_that_runs_out_of_space_changes_nothing(output, flags):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    save(holding(weight(size=100_000)))
    save_pair("old.onnx", "old.onnx.data")
    assert "File too large" in refuse("in.onnx", output, *flags, preexec_fn=limit_file_size)


@linux_only
@pytest.mark.parametrize("output", ["in.onnx", "old.onnx"])
def test_a_kill_at_any_step_leaves_whole_models(interrupt, output):
    for step in itertools.count(1):
        new = save_pair(f"{step}/in.onnx", "in.onnx.data")
        old = save_pair(f"{step}/old.onnx", "old.onnx.data", seed=1)
        status = run("in.onnx", output, cwd=str(step), env=interrupt(signal.SIGKILL, step)).returncode
        # onnx.load() refuses a data file that has a second name, as the new one briefly does.
        shutil.copytree(str(step), f"copy{step}")
        assert weights_in(f"copy{step}/in.onnx") == new
        assert weights_in(f"copy{step}/old.onnx") in (old, new)
        if status != -signal.SIGKILL:
            break
    assert status == 0
    assert step > 5
    assert listing(str(step)) == ["in.onnx", "in.onnx.data", "old.onnx", "old.onnx.data"]


@linux_only
def test_ctrl_c_changes_nothing(interrupt):
    save_pair("in.onnx", "in.onnx.data")
    assert "cancelled" in refuse("in.onnx", "in.onnx", status=130, env=interrupt(signal.SIGINT, 1))


@linux_only
def test_ctrl_c_reaches_python_as_keyboard_interrupt(interrupt):
    save_pair("in.onnx", "in.onnx.data")
    before = snapshot()
    script = "import onnxtrim; onnxtrim.simplify('in.onnx', output_path='in.onnx')"
    result = subprocess.run([sys.executable, "-c", script], env=interrupt(signal.SIGINT, 1), capture_output=True)
    assert result.stderr.splitlines()[-1] == b"KeyboardInterrupt"
    assert snapshot() == before
