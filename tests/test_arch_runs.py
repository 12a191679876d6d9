import errno
import json
import logging
import os
from dataclasses import replace
from itertools import count

import pytest

from tests.made_aspects import NAMES, MadeBench, contents, made_aspects, run, saved  # noqa: F401
from vkbench import DeviceLostError, MeasurementError, UnsupportedError, UsageError, VkbenchError
from vkbench.api import resuming
from vkbench.model.device import DeviceInfo
from vkbench.model.notices import Notice

pytestmark = pytest.mark.usefixtures("made_aspects")


def interrupted(out, **flags):
    with pytest.raises(KeyboardInterrupt):
        run(out, bench=MadeBench(faults={"RegCount": KeyboardInterrupt()}), **flags)


def values(report):
    return [next(iter(result.findings.values())).value for result in report.aspects.values()]


def test_a_run_writes_its_folder(tmp_path):
    seen = []
    report = run(tmp_path, progress=lambda label, done: seen.append((label, done)))
    document = saved(tmp_path)
    assert document == report.to_json()
    assert document["format"] == 1
    cores = {"value": 10, "unit": "things", "low": 10, "high": 10, "source": "measured"}
    assert document["aspects"]["CoreCount"]["findings"] == {"cores": cores | {"basis": "one pass"}}
    assert document["shaders"]
    assert document["settings"]["memory"] == "device-local"
    assert {"levels", "advice", "warnings"} <= document.keys()
    names = {"report.json", "ArchProbeReport.json", "report.html", "plots"}
    assert {path.name for path in tmp_path.iterdir()} == names | {f"{n}.csv" for n in NAMES}
    theirs = json.loads((tmp_path / "ArchProbeReport.json").read_text())
    assert theirs["RegCount"] == {"Done": True, "RegCount": 100}
    assert theirs["Device"]["SmCount"] == 10
    assert [label for label, _ in seen][:3] == NAMES
    assert [done for _, done in seen] == sorted(done for _, done in seen)
    assert seen[-1][1] == 1


def test_names_in_any_case_bring_their_prerequisites(tmp_path):
    assert list(run(tmp_path, "regCOUNT").aspects) == ["CoreCount", "RegCount"]


def test_default_folders_are_safe_names_and_never_shared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    device = DeviceInfo("../a/b (LLVM)", kind="cpu")
    paths = {run(None, "Gflops", bench=MadeBench(device)).path for _ in range(2)}
    assert len(paths) == 2
    assert all(path.startswith("runs/a-b-LLVM-CPU-2") for path in paths)


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (MeasurementError("it hung"), "failed"),
        (ZeroDivisionError("it hung"), "failed"),
        (UnsupportedError("it hung"), "unsupported"),
    ],
)
def test_one_aspect_does_not_stop_the_rest(tmp_path, fault, status):
    report = run(tmp_path, bench=MadeBench(faults={"RegCount": fault}))
    assert [each.status for each in report.aspects.values()] == ["measured", status, "measured"]
    assert "it hung" in report.aspects["RegCount"].reason


def test_a_failed_aspect_is_retried_and_what_follows_from_it_is_read_again(tmp_path):
    run(tmp_path, bench=MadeBench(faults={"CoreCount": MeasurementError("it hung")}))
    bench = MadeBench(value=3)
    assert values(run(tmp_path, bench=bench)) == [3, 30, 30]
    assert bench.swept == ["CoreCount"]


def test_a_lost_device_stops_the_run_and_it_resumes(tmp_path):
    with pytest.raises(DeviceLostError, match=r"gone\. To resume"):
        run(tmp_path, bench=MadeBench(faults={"RegCount": DeviceLostError("gone")}))
    assert saved(tmp_path)["pending"] == ["Gflops"]
    bench = MadeBench()
    run(tmp_path, bench=bench, everything=False)
    assert bench.swept == ["RegCount", "Gflops"]


def test_resuming_names_what_it_reuses_and_keeps_its_warnings(tmp_path, caplog):
    first = MadeBench(faults={"RegCount": KeyboardInterrupt()})
    first.notices.add(Notice("busy", "It was busy."))
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, bench=first)
    with caplog.at_level(logging.INFO, "vkbench"):
        report = run(tmp_path, bench=MadeBench(value=2))
    assert values(report) == [10, 20, 20]
    assert "Reusing CoreCount." in caplog.messages
    assert [warning.kind for warning in report.warnings] == ["busy"]


def test_an_aspect_whose_table_is_damaged_is_measured_again(tmp_path):
    interrupted(tmp_path)
    (tmp_path / "CoreCount.csv").write_text("")
    assert values(run(tmp_path, bench=MadeBench(value=2))) == [2, 4, 4]


@pytest.mark.parametrize(
    ("device", "flags", "message"),
    [
        ({"name": "Other"}, {}, "another device"),
        ({"uuid": "ab"}, {"clear": "Gflops"}, "another device"),
        ({"driver_uuid": "ab"}, {}, "another driver build"),
        ({}, {"quick": True}, "--quick was not given"),
        ({}, {"config": {"RegCount": {"max_registers": 99}}}, "--config"),
    ],
)
def test_old_numbers_never_pass_for_new_ones(tmp_path, device, flags, message):
    interrupted(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=message):
        run(tmp_path, bench=MadeBench(replace(MadeBench().device, **device)), **flags)
    assert contents(tmp_path) == before


def test_other_shaders_are_refused(tmp_path, monkeypatch):
    interrupted(tmp_path)
    monkeypatch.setattr(resuming, "shader_hashes", lambda: {"busy": "0"})
    with pytest.raises(UsageError, match="other shaders"):
        run(tmp_path)


def test_a_finished_run_needs_fresh_which_removes_only_our_files(tmp_path):
    run(tmp_path)
    with pytest.raises(UsageError, match="finished run"):
        run(tmp_path)
    mine = [tmp_path / "notes.csv", tmp_path / "plots" / "edited.svg"]
    for path in mine:
        path.write_text("mine")
    assert values(run(tmp_path, "Gflops", fresh=True, bench=MadeBench(value=2))) == [2]
    assert not (tmp_path / "RegCount.csv").exists()
    assert all(path.read_text() == "mine" for path in mine)


def test_clear_redoes_one_aspect_and_records_its_settings(tmp_path):
    run(tmp_path)
    bench, config = MadeBench(value=2), {"RegCount": {"max_registers": 99}}
    report = run(tmp_path, clear="regcount", quick=True, config=config, bench=bench)
    assert (bench.swept, values(report)) == (["RegCount"], [10, 20, 100])
    assert report.settings["config"] == config
    assert report.settings["redone"] == {"RegCount": {"quick": True}}


@pytest.mark.parametrize(
    "name", ["report.json", "report.html", "RegCount.csv", "ArchProbeReport.json", "plots/chip.svg"]
)
def test_files_that_are_not_ours_are_never_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(UsageError, match="belongs to no vkbench run"):
        run(tmp_path, fresh=True)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_second_run_in_one_folder_is_refused(tmp_path):
    def second():
        with pytest.raises(UsageError, match="another vkbench is writing"):
            run(tmp_path, fresh=True)

    assert values(run(tmp_path, bench=MadeBench(faults={"RegCount": second}))) == [10, 100, 100]


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_an_unwritable_out_is_said_before_measuring(tmp_path, out):
    (tmp_path / "file").touch()
    bench = MadeBench()
    with pytest.raises(UsageError, match="cannot write to"):
        run(tmp_path / out, bench=bench)
    assert bench.swept == []


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_fault_in_any_write_leaves_whole_files_and_a_run_that_ends(tmp_path, monkeypatch, fault):
    for failing in count():
        out, calls = tmp_path / str(failing), count()

        def sync(_descriptor, failing=failing, calls=calls):
            if next(calls) >= failing:
                raise fault

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", sync)
            try:
                run(out)
                break
            except (VkbenchError, KeyboardInterrupt):
                pass
        assert not list(out.rglob(".*"))
        assert all(json.loads(path.read_text()) for path in out.glob("*.json"))
        assert values(run(out)) == [10, 100, 100]
        assert (out / "report.html").exists()
    assert failing > 3 * len(NAMES)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"everything": False}, "name the aspects"),
        ({"clear": "Gflops"}, "name its folder with --out"),
        ({"clear": "Gflops", "fresh": True}, "not both"),
        ({"budget": 0}, "--budget"),
        ({"budget": float("nan")}, "--budget"),
    ],
)
def test_bad_requests(flags, message):
    with pytest.raises(UsageError, match=message):
        run(None, **flags)


def test_a_budget_that_cannot_be_met_is_said(tmp_path):
    bench = MadeBench()
    report = run(tmp_path, budget=1e-9, bench=bench)
    assert [warning.kind for warning in report.warnings] == ["over-budget"]
    assert (bench.swept, bench.effort < 1) == (NAMES, True)
