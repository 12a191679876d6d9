"""The benchmark that times this checkout beside the first release."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks import speed
from benchmarks.processes import run_timed
from benchmarks.speed_table import Timed, judge
from vkbench.model.units import MIB

FULL = Timed(40.0, [500 * MIB], requests=4500, aspect_seconds={"Gflops": 1}, peaks={"fp32": 1000})
BEFORE = {"cold": FULL, "cached": replace(FULL, seconds=30.0)}
FAST = replace(FULL, seconds=14.0, requests=700)
AFTER = {"cold": FAST, "cached": FAST, "link": replace(FAST, seconds=21.0)}


def cells(parts, title):
    line = next(line for line in parts[0].splitlines() if title in line)
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_each_row_stands_beside_the_release_and_the_stricter_target():
    parts, reached = judge(BEFORE, AFTER)
    assert reached
    assert cells(parts, "shaders cached") == ["30.00 s", "14.00 s", "15.00 s", "yes"]
    assert cells(parts, "Requests") == ["4,500", "700", "800", "yes"]
    assert cells(parts, "from its requests") == ["45.00 s", "7.00 s", "10.00 s", "yes"]


@pytest.mark.parametrize(
    "change",
    [
        {"seconds": 16.0},
        {"requests": 801},
        {"requests": 0},
        {"process_bytes": [1000 * MIB, 25 * MIB]},
        {"peaks": {"fp32": 980}},
        {"fault": "ended with status 1: lost"},
    ],
)
def test_one_miss_fails_it(change):
    assert not judge(BEFORE, {**AFTER, "cached": replace(FAST, **change)})[1]


def test_newer_aspects_have_their_own_allowance():
    more = replace(FAST, seconds=22.0, aspect_seconds={"Gflops": 1, "Newer": 8})
    parts, reached = judge(BEFORE, {"cached": more})
    assert reached
    assert cells(parts, "less the newer") == ["30.00 s", "14.00 s", "15.00 s", "yes"]


def test_the_link_counts_requests(tmp_path):
    link = Path(speed.__file__).with_name("link.py")
    side = speed.Side(speed.ROOT, tmp_path)
    command = [sys.executable, "-P", link, tmp_path / "count", 1, "atomic", "-d", "llvmpipe"]
    assert run_timed([*command, "--engine", "native"], side.env).fault is None
    assert int((tmp_path / "count").read_text()) > 5


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_counts_a_grandchild():
    inner = "import time; held = b'x' * (200 << 20); time.sleep(1)"
    outer = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {inner!r}])"
    assert sum(run_timed([sys.executable, "-c", outer]).process_bytes) > 200 * MIB


def test_a_spent_budget_ends_the_command_and_names_the_rows_left(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(speed.Side, "prepare", lambda _: None)
    flags = ["--out", str(tmp_path), "--release", str(speed.ROOT), "--device", "llvmpipe"]
    assert speed.main([*flags, "--rows", "atomic,heatmap", "--budget", "0.001"]) == 1
    assert "Stopped before these rows were timed: heatmap, atomic." in capsys.readouterr().out
    assert speed.main([*flags, "--budget", "soon"]) == 2
    assert speed.main([*flags, "--shader", "no-such.spv"]) == 2
    assert "no-such.spv" in capsys.readouterr().err


def test_rows_bring_those_they_need_and_only_the_releases_are_kept(tmp_path, monkeypatch, capsys):
    timed = []

    def time_row(row, side, *_):
        timed.append(f"{side.folder.name} {row}")
        return (BEFORE if side.folder.name == "release" else AFTER)[row]

    monkeypatch.setattr(speed, "_time", time_row)
    monkeypatch.setattr(speed, "run_timed", lambda *_: None)
    flags = ["--out", str(tmp_path), "--release", str(speed.ROOT), "--device", "llvmpipe"]
    assert [speed.main([*flags, "--rows", "link"]) for _ in range(2)] == [0, 0]
    assert timed == [
        *("release cold", "now cold", "release cached", "now cached", "now link"),
        *("now cold", "now cached", "now link"),
    ]
    assert speed.main([*flags, "--rows", "cold,fast"]) == 2
    (tmp_path / "device.txt").write_text("another")
    assert speed.main(flags) == 2
    assert "another card" in capsys.readouterr().err
