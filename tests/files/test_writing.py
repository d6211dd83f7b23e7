"""Whatever happens during a write, the input and any earlier output stay whole."""

import itertools
import os
import resource
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import onnxtrim
from tests.files.command import listing, refuse, run, snapshot, succeed
from tests.files.models import holding, outputs_of, save, save_layers, save_pair, weight, weights_in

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
    assert listing() == ["in.onnx", location]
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


def test_running_out_of_space_among_several_threads_changes_nothing():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_001, 3_000_001))

    save(holding(weight(size=2_000_000)))
    assert "File too large" in refuse("in.onnx", "in.onnx", preexec_fn=limit_file_size)


@linux_only
@pytest.mark.parametrize("sharing", [False, True])
def test_the_result_is_the_same_where_the_file_system_shares_blocks(sharing, tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "share.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("share_blocks.c")], check=True)
    tensors = [weight(f"w{seed}", size, seed) for seed, size in enumerate([300, 1 << 18, 300_001, 1 << 19, 70_000])]
    succeed(save(holding(*tensors)), "pair.onnx", "--save-as-external-data")
    result = run("pair.onnx", "out.onnx", env={**os.environ, "LD_PRELOAD": str(library) if sharing else ""})
    assert result.stderr == ("shared\n" * 2 if sharing else "")
    assert Path("out.onnx.data").read_bytes() == Path("pair.onnx.data").read_bytes()
    assert weights_in("out.onnx") == {tensor.name: tensor.raw_data for tensor in tensors}


@linux_only
@pytest.mark.parametrize(
    ("output", "changed", "files"),
    [
        ("in.onnx", 1, []),
        ("in.onnx", 4, ["in.onnx.1.data"]),
        ("old.onnx", 1, []),
    ],
)
def test_a_kill_at_any_step_leaves_whole_models(interrupt, output, changed, files):
    for step in itertools.count(1):
        new = save_layers(f"{step}/in.onnx", changed)
        old = save_layers(f"{step}/old.onnx", seed=1)
        status = run("in.onnx", output, cwd=str(step), env=interrupt(signal.SIGKILL, step)).returncode
        assert outputs_of(f"{step}/in.onnx") == new
        assert outputs_of(f"{step}/old.onnx") in (old, new)
        if status != -signal.SIGKILL:
            break
    assert status == 0
    assert step > 2
    assert listing(str(step)) == sorted(["in.onnx", "in.onnx.data", "old.onnx", "old.onnx.data", *files])


@linux_only
def test_ctrl_c_takes_back_what_was_appended(interrupt):
    save_layers("in.onnx")
    written = os.stat("in.onnx.data").st_mtime_ns
    refuse("in.onnx", "in.onnx", status=130, env=interrupt(signal.SIGINT, 1))
    assert os.stat("in.onnx.data").st_mtime_ns == written


@pytest.mark.skipif(sys.platform != "linux", reason="sets a POSIX access control list")
@pytest.mark.parametrize("output", ["in.onnx", "old.onnx"])
def test_replaced_files_keep_their_owner_and_access_control_list(output):
    def access(path):
        status = os.stat(path)
        return status.st_uid, status.st_gid, status.st_mode, os.getxattr(path, "system.posix_acl_access")

    save_layers("in.onnx", changed=4)
    save_layers("old.onnx")
    # The owner reads and writes, user 4321 reads, and the group and the others do neither.
    entries = [(1, 6, -1), (2, 4, 4321), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    for path in (output, f"{output}.data"):
        if os.geteuid() == 0:
            os.chown(path, 1234, 5678)
        try:
            os.setxattr(path, "system.posix_acl_access", acl)
        except OSError:
            pytest.skip("the file system has no access control lists")
    before = access(output)
    succeed("in.onnx", output)
    assert {access(path) for path in Path().glob(f"{output}*")} == {before}


@pytest.mark.parametrize("changed", ["in.onnx", "in.onnx.data"])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_an_input_that_changes_within_a_second_is_noticed(changed, is_replaced):
    def change(_model):
        if is_replaced:
            os.replace(shutil.copy2(changed, "newer"), changed)
        else:
            os.utime(changed, (1e9, 1e9 + 0.25))

    save_layers("in.onnx")
    os.utime(changed, (1e9, 1e9))
    before = snapshot()
    with pytest.raises(onnxtrim.FileError, match="changed while"):
        onnxtrim.simplify("in.onnx", output_path="in.onnx", custom_rewriter=change)
    assert snapshot() == before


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
