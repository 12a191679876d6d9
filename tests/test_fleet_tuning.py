"""`fleet tune` on made-up devices, whose times are known: what is searched where, and what wins."""

import json
from contextlib import nullcontext
from pathlib import Path

import pytest

import vkbench
from tests.remote.shelf import csv_rows
from vkbench.api import fleet_run
from vkbench.cli.fleet_view import fleet_lines
from vkbench.fleets.jobs import Outcome
from vkbench.fleets.members import Member
from vkbench.fleets.record import input_hashes
from vkbench.model.device import DeviceInfo
from vkbench.model.estimate import Estimate
from vkbench.tuning.result import Best, Trial, Tuning

# By model and tile; None is a wrong output.
TIMES = {
    "Big": {1: 400, 2: 200, 4: 120, 8: 100, 16: 105, 32: 300},
    "Small": {1: 1000, 2: 1050, 4: 1100, 8: 1800, 16: None, 32: 9000},
}


class MadeUpPool:
    """A device is named after its model. A search with a budget misses every other tile."""

    def __init__(self, *names):
        self.names, self.broken, self.ran = list(names), set(), []

    def find(self, reach):
        return [Member(name, name, DeviceInfo(name[:-1]), name) for name in self.names]

    def run(self, jobs, progress):
        for job in jobs:
            is_final = bool(job.own_files)
            self.ran.append((job.member.name, "finals" if is_final else "search"))
            if self.ran[-1] in self.broken:
                yield job, Outcome(1, "it was disconnected")
            else:
                self._tune(job, self._tiles(job))
                yield job, Outcome(0)

    def _tiles(self, job):
        if job.own_files:
            assert not {"--budget", "5"} & {*job.words}
            listed = json.loads((job.folder / job.own_files["--candidates"]).read_bytes())
            return [each["tile"] for each in listed["candidates"]]
        tiles = list(TIMES["Big"])
        if "--budget" in job.words:
            return tiles[job.member.device.name == "Big" :: 2]
        part = next((word[7:] for word in job.words if word.startswith("--part=")), "1,1")
        number, parts = map(int, part.split(","))
        saved = job.folder / "tune.json"
        earlier = json.loads(saved.read_bytes())["trials"] if saved.exists() else []
        return [*(each["params"]["tile"] for each in earlier), *tiles[number - 1 :: parts]]

    def _tune(self, job, tiles):
        times, device = TIMES[job.member.device.name], job.member.device
        trials = [
            Trial({"tile": tile}, "ok", Estimate(ns, ns - 1, ns + 1), None, bool(job.own_files))
            if (ns := times[tile])
            else Trial({"tile": tile}, "wrong")
            for tile in tiles
        ]
        first = min(trials, key=lambda each: each.value_ns)
        tuning = Tuning(
            case="c.py",
            fingerprint="",
            cold=False,
            seed=0,
            finished=True,
            device=device,
            space={"tile": list(times)},
            best=first.time_ns and Best(first.params, first.time_ns, "", ()),
            trials=tuple(trials),
        )
        (job.folder / "tune.json").write_text(json.dumps(tuning.to_json()))
        (job.folder / "tune.html").touch()


@pytest.fixture
def tune(monkeypatch, tmp_path):
    def tune(pool, *words, **flags):
        monkeypatch.setattr(fleet_run, "_open_pool", lambda *_: nullcontext(pool))
        pool.ran.clear()
        return vkbench.fleet("tune", "c.py", *words, out=tmp_path / "out", **flags)

    return tune


def bests(result):
    return {row.name: row.facts.get("best_params") for row in result.rows}


@pytest.mark.parametrize("words", [(), ("--budget", "5")])
def test_each_device_gets_its_best_and_all_get_the_setting_that_loses_least(tune, tmp_path, words):
    result = tune(MadeUpPool("Big1", "Small1"), *words)
    assert bests(result) == {"Big1": "tile=8", "Small1": "tile=1"}
    (shared,) = result.compromises
    first = shared.settings[0]
    assert (first.params, first.worst_device, shared.is_final) == ("tile=4", "Big1", True)
    assert first.loss_percent == pytest.approx({"Big1": 20, "Small1": 10})
    assert first.worst_low_percent < 20 < first.worst_high_percent
    assert "tile=16" not in [each.params for each in shared.settings]  # wrong on one
    assert float(csv_rows(tmp_path / "out")["Small1"]["shared_loss_percent"]) == pytest.approx(10)
    assert "One setting for all 2 devices: --params tile=4" in fleet_lines(result)
    assert "--params tile=4" in (tmp_path / "out" / "fleet.html").read_text("utf-8")


def test_saved_tunings_with_nothing_in_common_give_no_setting(tune, tmp_path):
    pool = MadeUpPool("Big1", "Small1")
    pool.broken = {("Big1", "finals"), ("Small1", "finals")}
    tune(pool, "--budget", "5")
    runs = [tmp_path / "out" / name for name in pool.names]
    (shared,) = vkbench.fleet("report", *runs, out=tmp_path / "summary").compromises
    assert not shared.settings and "no setting was timed" in shared.reason


def test_a_lost_gpus_part_and_finals_go_to_its_like(tune):
    pool = MadeUpPool("Big1", "Big2", "Big3", "Big4")
    pool.broken = {("Big4", "search"), ("Big1", "finals")}  # the fourth part has the winner
    result = tune(pool, split=True)
    assert pool.ran[4:] == [("Big1", "search"), ("Big1", "finals"), ("Big2", "finals")]
    assert bests(result) == {"Big1": None, "Big2": "tile=8", "Big3": None, "Big4": None}
    assert not result.compromises and not result.is_complete
    pool.broken = set()
    assert tune(pool, split=True).is_complete and pool.ran == []


def test_one_gpu_finishes_a_split_search_alone(tune):
    pool = MadeUpPool("Big1", "Big2")
    pool.broken = {("Big2", "search")}
    assert bests(tune(pool, split=True)) == {"Big1": "tile=8", "Big2": None}


def test_a_split_search_with_no_winner_fails(tune, monkeypatch):
    monkeypatch.setitem(TIMES, "Big", dict.fromkeys(TIMES["Big"]))
    rows = tune(MadeUpPool("Big1", "Big2"), split=True).rows
    assert {row.reason for row in rows} == {"no candidate ran and gave the right output"}


def test_a_device_that_joins_later_has_the_others_time_its_finalists(tune):
    pool = MadeUpPool("Big1")
    tune(pool, "--budget", "5")
    assert pool.ran == [("Big1", "search")]
    pool.names = ["Small1"]
    statuses = {row.name: row.status for row in tune(pool, "--budget", "5").rows}
    assert statuses == {"Big1": "failed", "Small1": "done"}
    pool.names = ["Big1", "Small1"]
    result = tune(pool, "--budget", "5")
    assert pool.ran == [("Big1", "finals")]
    assert result.is_complete and result.compromises[0].settings[0].params == "tile=4"


@pytest.mark.parametrize("damage", ['"status": "ok"', '"value": 100', '"kind": "tuning"'])
def test_a_damaged_tuning_costs_only_its_row(tune, tmp_path, damage):
    tune(MadeUpPool("Big1", "Small1"))
    saved = tmp_path / "out" / "Big1" / "finals" / "tune.json"
    saved.write_text(saved.read_text().replace(damage, '"x": 0'))
    rows = vkbench.fleet("report", tmp_path / "out").rows
    assert [row.status for row in rows] == ["unreadable", "done"]


def test_a_cases_shaders_and_their_includes_count_among_its_inputs(tmp_path):
    (tmp_path / "in").mkdir()
    texts = {"c.py": "Launch('a.comp')", "a.comp": '#include "../b.glsl"', "other.comp": ""}
    for name, text in texts.items():
        (tmp_path / "in" / name).write_text(text)
    (tmp_path / "b.glsl").write_text('#include "in/a.comp"')
    found = input_hashes(["tune", "in/c.py", "--seed", "x" * 5000], tmp_path)
    assert {Path(each).name for each in found} == {"c.py", "a.comp", "b.glsl"}
