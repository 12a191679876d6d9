"""`vkbench fleet` on stand-in phones and a loopback host."""

import json
import shutil
import signal
import subprocess
import sys
import threading

import psutil
import pytest

import vkbench
from tests.remote.servers import wait_until
from tests.remote.shelf import (
    ARCH,
    ASPECTS,
    PROFILE,
    PROFILE_FLAGS,
    SAXPY,
    attach_shelf,
    csv_rows,
    hold_at_first_dispatch,
    is_running,
    statuses,
)
from vkbench.fleets import threads
from vkbench.fleets.jobs import Outcome
from vkbench.fleets.record import folder_name


def test_three_phones_and_a_host_give_one_page_though_one_is_unplugged(
    attach, adb, sshd, run_cli, tmp_path
):
    phones = attach_shelf(attach, 3)
    loose = phones[1]
    first_table = f"runs/*/{folder_name(loose.serial)}/{ASPECTS[0]}.csv"
    loose.on_step = lambda line: any(tmp_path.glob(first_table)) and loose.pull_cable()
    cut = run_cli("fleet", *ARCH, "--ssh", "board", cwd=tmp_path)
    (out,) = (tmp_path / "runs").iterdir()
    names = ["board", *(phone.serial for phone in phones)]
    assert cut.returncode == 1, cut.stderr
    assert statuses(out) == dict.fromkeys(names, "done") | {loose.serial: "failed"}
    assert "was disconnected; plug it in again" in csv_rows(out)[loose.serial]["reason"]
    assert f"vkbench fleet --resume --out runs/{out.name}" in cut.stderr
    kept = [*tmp_path.glob(first_table), out / "board" / "report.json"]
    before = [each.stat().st_mtime_ns for each in kept]

    loose.on_step = lambda line: None
    adb.plug_in(loose)
    resumed = run_cli("fleet", "--resume", "--json", cwd=tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert statuses(out) == dict.fromkeys(names, "done")
    assert [each.stat().st_mtime_ns for each in kept] == before
    groups = json.loads(resumed.stdout)["groups"]
    assert sorted(len(each["rows"]) for each in groups) == [1, 3]
    page = (out / "fleet.html").read_text("utf-8")
    assert all(f'href="{folder_name(name)}/report.html"' in page for name in names)
    wait_until(lambda: all(phone.is_idle() for phone in phones) and not sshd.runners())


def test_devices_run_at_once_but_one_gpu_under_two_names_takes_turns(attach, tmp_path, monkeypatch):
    first, other, again = attach_shelf(attach, 3)
    again.properties["ro.serialno"] = first.properties["ro.serialno"]  # by cable and by Wi-Fi
    both, running, seen, lines = threading.Barrier(2), set(), [], set()

    def run_job(job, *_):
        running.add(job.member.name)
        lines.add(job.words)
        is_early = not seen  # the first two meet, look, and meet again before either ends
        if is_early:
            both.wait(60)
        seen.append(running.copy())
        if is_early:
            both.wait(60)
        running.remove(job.member.name)
        return Outcome(1, "nothing was measured")

    monkeypatch.setattr(threads, "run_job", run_job)
    flags = {"threads": (8, 8), "spec": {"TILE": [8, 16]}, "ceilings": False, "cold": True}
    vkbench.fleet("profile", "a.comp", **flags, arch=None, out=tmp_path / "out")
    assert other.serial in seen[0] and len(seen[0]) == 2
    assert len(seen) == 3 and not any({first.serial, again.serial} <= each for each in seen)
    spelt = "profile a.comp --threads=8 --threads=8 --spec=TILE=8,16 --no-ceilings --cold"
    assert lines == {tuple(spelt.split())}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_fleet_leaves_no_job_behind(phone, tmp_path, stop):
    arrived, released = hold_at_first_dispatch(phone)
    command = [
        sys.executable,
        "-m",
        "vkbench",
        "fleet",
        *map(str, PROFILE),
        "--out",
        tmp_path / "o",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as fleet:
        assert arrived.wait(60)
        jobs = psutil.Process(fleet.pid).children()
        fleet.send_signal(stop)
        said = fleet.stderr.read()
    wait_until(lambda: not any(map(is_running, jobs)))
    released.set()
    assert jobs and not list(tmp_path.glob("o/*/profile.json"))
    assert ("vkbench fleet --resume --out" in said) == (stop == signal.SIGINT)
    (row,) = vkbench.fleet("report", tmp_path / "o").rows
    assert row.status == "unfinished"


def test_a_fleet_keeps_to_its_command_and_its_inputs(attach, run_cli, tmp_path):
    ready, locked = attach(), attach("unauthorized")
    shader, out = tmp_path / "saxpy.comp", tmp_path / "out"
    shutil.copy(SAXPY, shader)
    command = ("fleet", "profile", "saxpy.comp", *PROFILE_FLAGS, "--out", out)
    assert run_cli(*command, cwd=tmp_path).returncode == 1
    assert statuses(out) == {ready.serial: "done", locked.serial: "failed"}
    assert "Allow USB debugging" in csv_rows(out)[locked.serial]["reason"]
    with pytest.raises(vkbench.UsageError, match="holds a fleet of `profile saxpy"):
        vkbench.fleet("arch", all=True, out=out)
    shader.write_text(f"{SAXPY.read_text()}// changed\n")
    with pytest.raises(vkbench.UsageError, match=r"saxpy.comp has changed .* --fresh"):
        vkbench.fleet(resume=True, out=out)
    again = run_cli(*command, "--fresh", "--android", ready.serial, cwd=tmp_path)
    assert again.returncode == 0, again.stderr
    assert statuses(out) == {ready.serial: "done"}
    (row,) = vkbench.fleet("report", out).rows
    saved = json.loads((out / folder_name(ready.serial) / "profile.json").read_bytes())
    assert row.figures["Time"].value == pytest.approx(saved["time_ns"]["value"] / 1000)
    assert row.facts["bound"] == saved["verdict"]["bound"]
    assert len(list(out.glob("earlier-*/*/profile.json"))) == 1


def test_a_mistake_that_every_device_meets_is_one_error(phone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(vkbench.UsageError, match=r"missing\.comp"):
        vkbench.fleet("profile", "missing.comp", threads=64)
    assert not list(tmp_path.glob("runs/*"))
