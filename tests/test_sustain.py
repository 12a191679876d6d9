"""`arch --sustain`, on simulated chips that heat up and cool down, and on lavapipe."""

import json

import pytest

import vkbench
from tests.faults.phone import PIXEL_4
from tests.simulation.conditions import CONDITIONS, QUIET
from tests.simulation.gpu import simulated
from vkbench.api.request import make_request
from vkbench.aspects.registry import ASPECTS, STANDARD
from vkbench.model.errors import UsageError
from vkbench.probe.running import read_aspect, sweep_aspect

LOADS = ("compute", "memory", "mixed")
SECONDS = 20


def sustained(slowness, cools=True, conditions=QUIET):
    """`slowness` is a function of the seconds since the chip was last cool."""
    with simulated(PIXEL_4, conditions) as bench:
        gpu, aspect = bench.gpu, ASPECTS["Sustain"]
        bench.busy_threads()
        cool_at, sleep = [gpu.clock.now], gpu.clock.sleep

        def rest(seconds):
            sleep(seconds)
            cool_at.append(gpu.clock.now if cools else cool_at[-1])

        gpu.clock.sleep, gpu.slowness = rest, lambda now: slowness(now - cool_at[-1])
        bench.sense_under_load = lambda: {"temperature_c": 40 + gpu.clock.now - cool_at[-1]}
        context = aspect.context(gpu.info, {}, {"seconds": SECONDS})
        result = read_aspect(aspect, sweep_aspect(aspect, bench, context), context)
        assert gpu.longest_ms < (25 if conditions is QUIET else 200)
        return result, gpu


def test_throttling_is_timed_and_never_waited_out():
    result, gpu = sustained(lambda seconds: 1.25 if seconds > 10 else 1)
    for load in LOADS:
        onset, share = (
            result.findings[f"{load}_{it}"] for it in ("throttle_seconds", "sustained_percent")
        )
        assert 7.5 < onset.low < 10 < onset.high + 0.7 < 11.5
        assert (share.value, share.warning) == (pytest.approx(80, abs=1), None)
    assert result.findings["compute_peak_gflops"].value == pytest.approx(890, rel=0.02)
    assert result.findings["compute_temperature_c"].value == pytest.approx(58, abs=1.5)
    assert [plot.name for plot in result.plots] == ["sustain_rate", "sustain_temperature"]
    assert (gpu.clock.pauses, gpu.kinds) == ([SECONDS, SECONDS], set())


def test_a_chip_that_keeps_its_peak_gives_a_bound_and_needs_no_rest():
    result, gpu = sustained(lambda seconds: 1)
    for load in LOADS:
        onset = result.findings[f"{load}_throttle_seconds"]
        assert (onset.low >= SECONDS, onset.high, onset.basis) == (True, None, "bound")
        share = result.findings[f"{load}_sustained_percent"]
        assert share.low < 99 < share.value <= share.high == 100
    assert gpu.clock.pauses == []


def test_a_sawtooth_counts_by_its_mean():
    result, _ = sustained(lambda seconds: 2 if seconds > 8 and seconds % 1 < 0.4 else 1)
    assert result.findings["compute_sustained_percent"].value == pytest.approx(80, abs=4)


def test_a_dip_that_passes_is_no_throttling():
    result, _ = sustained(lambda seconds: 1.3 if 5 < seconds < 8 else 1)
    assert "dipped" in result.unknown["compute_throttle_seconds"]


def test_a_load_that_starts_warm_is_in_doubt():
    result, _ = sustained(lambda seconds: 1.25 if seconds > 10 else 1, cools=False)
    assert result.findings["compute_sustained_percent"].warning is None
    assert "still warm" in result.findings["memory_sustained_percent"].warning


def test_beside_a_heavy_neighbour_nothing_is_sure():
    result, _ = sustained(lambda seconds: 1, conditions=CONDITIONS["heavy"])
    assert all(each.warning for each in result.findings.values() if each.source != "driver")


def test_it_is_never_a_part_of_all():
    assert make_request(everything=True).aspects == STANDARD
    assert make_request(everything=True, sustain=5).aspects == (*STANDARD, "Sustain")
    assert "Sustain" not in STANDARD


@pytest.mark.parametrize("seconds", [0, -1, 3601, float("nan")])
def test_a_time_out_of_range_is_refused(seconds):
    with pytest.raises(UsageError, match="from 1 to 3600"):
        vkbench.arch(sustain=seconds)


def test_the_command_on_lavapipe(run_cli, tmp_path):
    flags = "--sustain 1 -d llvmpipe --max-dispatch-ms 20000 --out run --json"
    done = run_cli("arch", *flags.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    document = json.loads(done.stdout)
    assert list(document["aspects"]) == ["Sustain"]
    assert document["settings"]["config"] == {"Sustain": {"seconds": 1}}
    table = (tmp_path / "run" / "Sustain.csv").read_text()
    assert all(f"\n{load}," in table for load in LOADS)
