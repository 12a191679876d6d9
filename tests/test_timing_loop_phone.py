"""Every aspect through the real timing loop, on a simulated GPU as slow as a Pixel 4's."""

import math
from dataclasses import replace

import pytest

from tests.faults.phone import CACHE, PIXEL_4
from tests.simulation.conditions import CONDITIONS, Conditions
from tests.simulation.gpu import SimulatedBench, SimulatedGpu, run_aspects
from tests.simulation.scoring import RIGHT, WRONG, Truth, verdict
from vkbench.aspects.registry import STANDARD
from vkbench.measure.retries import REPEAT_SECONDS, WAIT_SECONDS

STRUCTURE = [
    ("WarpSizeMethodB", "warp_size", PIXEL_4.warp, 0),
    ("CoreCount", "cores", PIXEL_4.cores, 0),
    ("AluCount", "engines_per_core", PIXEL_4.engines, 0),
    ("RegCount", "registers_per_thread", 181, 0.02),
    ("RegCount", "register_file", "pooled", 0),
    ("BufferVecWidth", "vector_width_words", 4, 0),
    ("BufferCacheHierarchyPChase", "cache_levels", 1, 0),
    ("BufferCacheHierarchyPChase", "level1_size_bytes", CACHE.size_bytes, 0.2),
    ("ImageCacheHierarchyPChase", "cache_levels", 2, 0),
    ("BufferCachelineSize", "line_bytes", 64, 0),
    ("ImageCachelineSize", "line_bytes", 32, 0),
    ("LocalMemBanks", "banks", 32, 0),
]
RATES = [
    ("Gflops", "fp32_gflops", 890),
    ("BufferBandwidth", "level1_read_gbps", 96),
    ("BufferBandwidth", "dram_read_gbps", 30),
    ("TextureRate", "nearest_gtexels", 25),
]
HEAVY = CONDITIONS["heavy"].neighbour
DISTURBANCES = {
    "noisy": Conditions(spikes=0.2),
    "shared": Conditions(neighbour=HEAVY),
    "shared later": Conditions(neighbour=replace(HEAVY, from_seconds=20)),
}


def run_all(phone):
    return run_aspects(SimulatedBench(phone), STANDARD)


def verdicts(results):
    return {
        (aspect, name): verdict(results[aspect].findings.get(name), Truth(aspect, name, *truth))
        for aspect, name, *truth in STRUCTURE
    }


def missed_rates(results):
    found = {(aspect, name, truth): results[aspect].findings[name] for aspect, name, truth in RATES}
    # A peak that was taken as the clock fell is a lower bound.
    return [
        key
        for key, each in found.items()
        if not each.low / 1.02 < key[2] < (each.high or math.inf) * 1.02
    ]


@pytest.fixture(scope="module")
def undisturbed():
    with pytest.MonkeyPatch.context() as monkeypatch:
        phone = SimulatedGpu(monkeypatch, PIXEL_4)
        return phone, run_all(phone)


@pytest.fixture
def phone(monkeypatch, undisturbed, request):
    conditions = DISTURBANCES.get(getattr(request, "param", None), CONDITIONS["quiet"])
    disturbed = SimulatedGpu(monkeypatch, PIXEL_4, conditions)
    yield disturbed
    # Slower work takes longer, and all else is waiting and repeating.
    assert disturbed.clock.now < 1.5 * undisturbed[0].clock.now + WAIT_SECONDS + REPEAT_SECONDS
    assert disturbed.clock.now < 300
    assert disturbed.longest_ms < 200


def test_the_whole_run_fits_a_phone(undisturbed):
    phone, results = undisturbed
    assert (phone.clock.now < 300, phone.longest_ms < 200, phone.notices) == (True, True, [])
    assert [name for name, each in results.items() if each.status != "measured"] == ["Matrix"]
    assert set(verdicts(results).values()) == {RIGHT}
    assert not missed_rates(results)


@pytest.mark.parametrize("aspect", [None, "RegCount", "BufferCacheHierarchyPChase"])
def test_throttling_for_good_keeps_the_structure_and_widens_the_rates(phone, undisturbed, aspect):
    """After a minute, or half way through an aspect that looks for an edge."""
    onset_seconds, elapsed = 60, 0
    for name, result in undisturbed[1].items():
        if name == aspect:
            onset_seconds = elapsed + result.seconds / 2
        elapsed += result.seconds
    phone.slowness = lambda now: 1.25 if now > onset_seconds else 1.0
    results = run_all(phone)
    assert set(verdicts(results).values()) == {RIGHT}
    assert results["TextureRate"].findings["nearest_gtexels"].value == pytest.approx(20, rel=0.02)
    assert not missed_rates(results)
    assert {"throttling", "slowed"} <= phone.kinds


def test_a_phone_that_heats_up_again_after_every_pause_keeps_the_structure(phone):
    pause, cooled_at = phone.clock.sleep, [0.0]

    def cool(seconds):
        pause(seconds)
        cooled_at.append(phone.clock.now)

    phone.clock.sleep = cool
    phone.slowness = lambda now: 1.25 if now - cooled_at[-1] > 2 else 1.0
    assert set(verdicts(run_all(phone)).values()) == {RIGHT}
    assert sum(phone.clock.pauses) <= WAIT_SECONDS


@pytest.mark.parametrize("phone", DISTURBANCES, indirect=True)
def test_a_disturbed_phone_gives_a_warning_and_no_wrong_structure(phone):
    results = run_all(phone)
    assert WRONG not in verdicts(results).values()
    assert "failed" not in {each.status for each in results.values()}
    assert phone.kinds & {"clock-sag", "busy"}
