"""The guard that every command writes through, and the tables that a run folder owns."""

import json
import subprocess
import sys

import pytest

import vkbench
from tests import made_reports as made
from tests.made_aspects import contents
from tests.profile_support import EXAMPLES
from vkbench import UsageError
from vkbench.formats.folders import open_folder
from vkbench.formats.run_folder import claim


def save_run(folder, *names, origin="vkbench"):
    document = made.desktop().to_json()
    document["aspects"] = dict.fromkeys(names, document["aspects"]["Gflops"])
    folder.mkdir(exist_ok=True)
    (folder / "report.json").write_text(json.dumps({**document, "origin": origin}))


def test_the_guard_is_light_to_import():
    code = "import sys, vkbench.formats.folders; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "seaborn"} & {*loaded}


def test_a_foreign_file_is_neither_written_over_nor_removed(tmp_path):
    for name in ("ours", "theirs"):
        (tmp_path / name).write_text(name)
    with open_folder(tmp_path) as folder:
        folder.expect(["ours", "theirs"], lambda path: path.read_text() == "ours")
        folder.write({"ours": "new", "theirs": "new"})
        folder.remove(["theirs"])
        with pytest.raises(ValueError, match="not among the files"):
            folder.write({"unexpected": "new"})
    assert contents(tmp_path) == {tmp_path / "ours": b"new", tmp_path / "theirs": b"theirs"}


def test_files_move_aside_only_when_others_take_their_place(tmp_path):
    (tmp_path / "a").write_text("old")
    with open_folder(tmp_path) as folder:
        folder.expect(["a"], lambda _: False)
        folder.move_foreign_aside()
        assert (tmp_path / "a").read_text() == "old"
        folder.write({"a": "first"})
        folder.write({"a": "second"})
    assert sorted(contents(tmp_path).values()) == [b"old", b"second"]


def test_only_a_default_folder_is_removed_when_empty(tmp_path):
    with open_folder(None, "default", tmp_path), open_folder(tmp_path / "given"):
        assert len(list(tmp_path.iterdir())) == 2
    assert list(tmp_path.rglob("*")) == [tmp_path / "given"]


def test_compare_and_profile_respect_a_held_folder(tmp_path):
    paths = [made.save_heatmap(tmp_path / name) for name in ("a.txt", "b.txt")]
    given = {"workgroups": 1, "buffers": [16, 16], "push": 1}
    with open_folder(tmp_path):
        with pytest.raises(UsageError, match="another vkbench is writing"):
            vkbench.compare(*paths, out=tmp_path)
        with pytest.raises(UsageError, match="another vkbench is writing"):
            vkbench.profile(EXAMPLES / "saxpy.comp", out=tmp_path, **given)


def test_a_run_owns_the_tables_that_are_named_or_that_its_report_lists(tmp_path):
    out = tmp_path / "run"
    save_run(out, "Listed", "Kept", "../outside", "not plain")
    for name in ("Listed", "Kept", "Named", "Other", "../outside", "not plain"):
        (out / f"{name}.csv").write_text("series,x\n" if name != "Listed" else "damaged")
    with claim(out, ["Named"]) as folder:
        folder.require_ours()
        folder.drop_stale(keep=["Kept"])
    left = {path.stem for path in tmp_path.rglob("*.csv")}
    assert left == {"Kept", "Other", "outside", "not plain"}


def test_an_import_does_not_own_its_source(tmp_path):
    save_run(tmp_path, "Gflops", origin="archprobe")
    (tmp_path / "Gflops.csv").write_text("float width,ncomp\n")
    with claim(tmp_path, []) as folder:
        folder.drop_stale(keep=())
        with pytest.raises(UsageError, match=r"Gflops\.csv belongs to no vkbench run"):
            folder.require_ours()
    assert (tmp_path / "Gflops.csv").exists()
