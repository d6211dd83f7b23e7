"""No run changes what another model file loads to."""

import fcntl
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import onnxtrim
from tests.files.command import COMMAND, listing, refuse, run, snapshot, succeed
from tests.files.models import outputs_of, save, save_layers

pytestmark = pytest.mark.usefixtures("folder")

WEIGHT_SIZE = 4096


def edit_entries(path, edit, to=None):
    """Lets `edit` change each tensor's external_data, as a dict."""
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        edit(entries)
        del tensor.external_data[:]
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=value)
    save(model, to or path)


@pytest.mark.parametrize("check", [[], ["1"]])
def test_in_place_only_new_weights_are_appended(check):
    expected = save_layers("m.onnx")
    old = Path("m.onnx.data").read_bytes()
    shutil.copy("m.onnx", save(b"", "backups/m.onnx"))
    assert "deleted" not in succeed("m.onnx", "m.onnx", *check)
    assert listing() == ["backups", "m.onnx", "m.onnx.data"]
    assert Path("m.onnx.data").read_bytes()[:-WEIGHT_SIZE] == old
    assert outputs_of("m.onnx") == outputs_of(shutil.copy("backups/m.onnx", "restored.onnx")) == expected
    once = snapshot()
    succeed("m.onnx", "m.onnx")
    assert snapshot() == once


def test_much_dead_space_gives_a_fresh_file():
    expected = save_layers("m.onnx", changed=3)
    old = Path("m.onnx.data").read_bytes()
    assert "'m.onnx.data' can be deleted" in succeed("m.onnx", "m.onnx")
    assert Path("m.onnx.data").read_bytes() == old
    os.remove("m.onnx.data")
    assert outputs_of("m.onnx") == expected


def test_a_file_that_was_left_over_is_not_taken_again():
    save_layers("m.onnx", changed=6)
    left_over = Path("m.onnx.data").read_bytes()
    os.rename(shutil.copy("m.onnx.data", "copy"), "m.onnx.1.data")
    edit_entries("m.onnx", lambda entries: entries.update(location="m.onnx.1.data"))
    assert "m.onnx.2.data" in succeed("m.onnx", "m.onnx")
    assert Path("m.onnx.data").read_bytes() == left_over


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_linked_data_file_is_neither_kept_nor_changed(link):
    expected = save_layers("m.onnx")
    os.rename("m.onnx.data", "blob")
    link("blob", "m.onnx.data")
    old = Path("blob").read_bytes()
    assert "'m.onnx.data' can be deleted" in succeed("m.onnx", "m.onnx")
    assert Path("blob").read_bytes() == Path("m.onnx.data").read_bytes() == old
    assert outputs_of("m.onnx") == expected


@pytest.mark.parametrize("obstacle", ["read-only", "no length", "shared", "locked"])
def test_a_file_that_must_not_grow_gets_a_companion(obstacle):
    expected = save_layers("m.onnx")
    with open("m.onnx.data", "rb") as data:
        old = data.read()
        if obstacle == "read-only":
            os.chmod("m.onnx.data", 0o444)
        elif obstacle == "no length":
            edit_entries("m.onnx", lambda entries: entries["offset"] == str(5 * WEIGHT_SIZE) and entries.pop("length"))
        elif obstacle == "shared":
            shutil.copy("m.onnx", "m.bak")
        else:
            fcntl.flock(data, fcntl.LOCK_EX)
        assert "'m.onnx.data' and 'm.onnx.1.data'" in succeed("m.onnx", "m.onnx", "1")
    assert Path("m.onnx.data").read_bytes() == old
    assert os.path.getsize("m.onnx.1.data") == WEIGHT_SIZE
    assert outputs_of("m.onnx") == expected


@pytest.mark.parametrize("changed", [0, 1, 6])
def test_models_that_share_data_survive_one_batch(changed):
    expected = save_layers("a.onnx", changed)
    shutil.copy("a.onnx", "b.onnx")
    shutil.copy("a.onnx", "backup")
    assert "deleted" not in succeed("batch", "a.onnx", "b.onnx", ".")
    assert [outputs_of(name) for name in ("a.onnx", "b.onnx", "backup")] == [expected] * 3


@pytest.mark.parametrize("keep", [shutil.copy, os.rename, os.link])
@pytest.mark.parametrize("name", ["earlier.onnx", "out.onnx~"])
def test_an_earlier_output_that_was_kept_keeps_its_data(keep, name):
    earlier = save_layers("out.onnx", seed=1)
    keep("out.onnx", name)
    expected = save_layers("in.onnx")
    for _ in range(2):
        assert "deleted" not in succeed("in.onnx", "out.onnx")
    assert (outputs_of(name), outputs_of("out.onnx")) == (earlier, expected)
    assert sorted(map(str, Path().glob("out*.data"))) == ["out.onnx.1.data", "out.onnx.data"]


def test_a_batch_sees_that_its_earlier_result_no_longer_reads_a_file():
    expected = [save_layers(f"in/{name}.onnx", seed=seed) for seed, name in enumerate("abc")]
    save_layers("out/b.onnx", seed=3)
    os.rename("out/b.onnx.data", "out/c.onnx.data")
    earlier = onnx.load("out/b.onnx", load_external_data=False)
    for tensor in earlier.graph.initializer:
        tensor.external_data[0].value = "c.onnx.data"
    save(earlier, "out/b.onnx")
    succeed("batch", "in/a.onnx", "in/b.onnx", "in/c.onnx", "out")
    assert listing("out") == [f"{name}.onnx{suffix}" for name in "abc" for suffix in ("", ".data")]
    assert [outputs_of(f"out/{name}.onnx") for name in "abc"] == expected


def test_a_model_whose_data_was_renamed_does_not_get_other_weights():
    save_layers("out.onnx", seed=1)
    os.rename("out.onnx", "old.onnx")
    os.rename("out.onnx.data", "old.onnx.data")
    expected = save_layers("in.onnx")
    succeed("in.onnx", "out.onnx")
    assert (Path("out.onnx.data").exists(), outputs_of("out.onnx")) == (False, expected)


@pytest.mark.parametrize("arguments", [["other.onnx.data"], ["out.onnx", "--profile", "other.onnx.data"]])
def test_another_models_weights_are_no_output(arguments):
    save_layers("other.onnx", seed=1)
    save_layers("in.onnx")
    assert "another model's weights" in refuse("in.onnx", *arguments)


def test_a_link_to_a_model_with_data_can_be_checked():
    save_layers("store/m.onnx")
    os.symlink("store/m.onnx", "link.onnx")
    assert "The check passed" in succeed("link.onnx", "out.onnx", "1")


def test_a_model_one_folder_up_keeps_its_data():
    earlier = save_layers("sub/out.onnx", seed=1)
    edit_entries("sub/out.onnx", lambda entries: entries.update(location="sub/out.onnx.data"), to="above.onnx")
    save_layers("in.onnx")
    succeed("in.onnx", "sub/out.onnx")
    assert outputs_of("above.onnx") == earlier


def test_an_output_that_alone_reads_its_data_is_replaced_with_it():
    save_layers("out.onnx", seed=1)
    os.symlink("out.onnx", "latest.onnx")
    expected = save_layers("in.onnx")
    succeed("in.onnx", "out.onnx", "1")
    assert listing() == ["in.onnx", "in.onnx.data", "latest.onnx", "out.onnx", "out.onnx.data"]
    assert outputs_of("out.onnx") == expected


def test_runs_with_one_output_take_turns():
    results = [save_layers(f"in{seed}.onnx", seed, seed) for seed in range(3)]
    folder = os.open(".", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    runs = [subprocess.Popen([COMMAND, f"in{seed}.onnx", "out.onnx", "-q"]) for seed in range(3)]
    time.sleep(1)
    assert not Path("out.onnx").exists()
    os.close(folder)
    assert [process.wait() for process in runs] == [0] * 3
    assert outputs_of("out.onnx") in results
    assert [name for name in listing() if not name.startswith("in")] == ["out.onnx", "out.onnx.data"]


@pytest.mark.parametrize(("source", "target"), [("m", "m"), ("link", "link"), ("link", "m"), ("m", "link")])
@pytest.mark.parametrize("changed", [1, 6])
def test_a_result_that_was_not_checked_leaves_no_trace_on_its_input(source, target, changed):
    save_layers("m.onnx", changed)
    model = onnx.load("m.onnx", load_external_data=False)
    model.graph.node[-1].domain = model.opset_import.add(domain="plugins", version=1).domain
    save(model, "m.onnx")
    os.symlink("m.onnx", "link.onnx")
    before = snapshot()
    assert "Nothing was written" in run(f"{source}.onnx", f"{target}.onnx", "1").stdout
    assert snapshot() == before


def test_the_check_runs_the_bytes_that_are_published(monkeypatch):
    import onnxruntime

    loaded = []

    class Watched(onnxruntime.InferenceSession):
        def __init__(self, source, *arguments, **options):
            if Path(source).name.startswith(".onnxtrim-"):
                tensor = onnx.load(source, "protobuf", load_external_data=False).graph.initializer[0]
                loaded.append(os.stat(tensor.external_data[0].value).st_ino)
            super().__init__(source, *arguments, **options)

    save_layers("in.onnx")
    monkeypatch.setattr(onnxruntime, "InferenceSession", Watched)
    assert onnxtrim.simplify("in.onnx", 1, output_path="out.onnx")[1]
    assert set(loaded) == {os.stat("out.onnx.data").st_ino}


def cache_of(shared):
    """Moves a model into a Hugging Face cache, where the `shared` files lie in the store of all repositories."""
    expected = save_layers("m.onnx")
    snapshot_folder = Path("hub/models--org--name/snapshots/abc/onnx")
    snapshot_folder.mkdir(parents=True)
    for name, digest in [("m.onnx", "1a" * 32), ("m.onnx.data", "2b" * 32)]:
        blob = Path(save(Path(name).read_bytes(), f"hub/models--org--name/blobs/{digest}"))
        os.remove(name)
        if name in shared:
            os.renames(blob, f"hub/blobs/{digest[:2]}/{digest}")
            blob.parent.mkdir(exist_ok=True)
            blob.symlink_to(f"../../blobs/{digest[:2]}/{digest}")
        (snapshot_folder / name).symlink_to(f"../../../blobs/{digest}")
    return snapshot_folder / "m.onnx", expected


@pytest.mark.parametrize("shared", [[], ["m.onnx"], ["m.onnx.data"], ["m.onnx", "m.onnx.data"]])
def test_the_hugging_face_cache_works(shared):
    model, expected = cache_of(shared)
    os.symlink(model, "link.onnx")
    blobs = {path: data for path, data in snapshot().items() if "blobs" in path.parts}
    for source, target in [(model, "out.onnx"), ("link.onnx", "other.onnx"), (model, model)]:
        succeed(source, target)
        assert outputs_of(target) == expected
    assert blobs.items() <= snapshot().items()


@pytest.mark.parametrize("secret", ["secret", "hub/token", "hub/blobs/2b/notes", "hub/models--other--name/blobs/0"])
def test_a_link_from_the_cache_to_an_unrelated_file_is_refused(secret):
    model, _ = cache_of(["m.onnx", "m.onnx.data"])
    blob = Path("hub/models--org--name/blobs", "2b" * 32)
    save(blob.read_bytes(), secret)
    blob.unlink()
    blob.symlink_to(Path(secret).absolute())
    assert "leads outside" in refuse(model, "out.onnx")


ONES = ", ".join(["1"] * 128)
RAMP = ", ".join(map(str, range(256)))
PIECES = ", ".join(f"p{index}" for index in range(128))
SPLIT = f"{PIECES} = Split <axis = 0> (x, sizes)  y = Sum ({PIECES})"
BRANCHES = """c = Size (x)  k = Cast <to = 9> (c)  y = If (k) <
    then_branch = t () => (float[?] r) {{ {} }}, else_branch = e () => (float[?] s) {{ s = Neg (x) }}>"""
WEIGHTED = f"w = Constant <value = float[256] {{{RAMP}}}> ()  u = Concat <axis = 0> (x, w) r = Sin (u)"
FUNCTION = '<domain: "local", opset_import: ["" : 17]> f'
NEEDED_IN_THE_MODEL = {
    "sizes": f"<int64[128] sizes = {{{ONES}}}> {{ {SPLIT} }}",
    "sizes read in a branch": f"<int64[128] sizes = {{{ONES}}}> {{ {BRANCHES.format(SPLIT.replace('y =', 'r ='))} }}",
    "sizes handed to a function": f"""<int64[128] sizes = {{{ONES}}}> {{ y = local.f (x, sizes) }}
        {FUNCTION} (x, sizes) => (y) {{ {SPLIT} }}""",
    "sizes in a function": f"""{{ y = local.f (x) }}
        {FUNCTION} (x) => (y) {{ sizes = Constant <value = int64[128] {{{ONES}}}> () {SPLIT} }}""",
    "sizes in a call's attribute": f"""{{ y = local.f <given = int64[128] {{{ONES}}}> (x) }}
        {FUNCTION} <given> (x) => (y) {{ sizes = Constant <value : tensor = @given> () {SPLIT} }}""",
    "a weight of a function's branch": f"""{{ y = local.f (x) }} {FUNCTION} (x) => (y) {{
        {BRANCHES.format(WEIGHTED)} }}""",
    "a function's default": f"""{{ y = local.f (x) }} {FUNCTION} <given : tensor = float[256] {{{RAMP}}}> (x) => (y) {{
        w = Constant <value : tensor = @given> ()  y = Concat <axis = 0> (x, w) }}""",
}


@pytest.mark.parametrize("body", NEEDED_IN_THE_MODEL.values(), ids=NEEDED_IN_THE_MODEL)
def test_what_is_not_looked_for_in_a_data_file_stays_in_the_model(body):
    header = '<ir_version: 10, opset_import: ["" : 17, "local" : 1]> g (float[n] x) => (float[m] y)'
    save(onnx.parser.parse_model(f"{header} {body}"))
    feeds = {"x": np.arange(128, dtype="f")}
    succeed("in.onnx", "out.onnx", "--save-as-external-data")
    assert listing() == ["in.onnx", "out.onnx"]
    assert outputs_of("out.onnx", feeds) == outputs_of("in.onnx", feeds)
