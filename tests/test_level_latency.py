"""A level's latency interval follows what the rounds showed, and its edge is confirmed by place."""

import numpy as np
import pandas as pd
import pytest

from tests.test_doubtful_tables import BUFFER, SIZES, cliff, holds, read
from vkbench.model.samples import Measurement, Sample
from vkbench.model.table import Label, SampleTable
from vkbench.model.units import GIB, KIB, MIB

LEVELS = 24 + 130 * cliff(200 * KIB) + 200 * cliff(24 * MIB)


def read_passes(*passes, sizes=SIZES, slowdown=1.0, loads=20_000):
    """Each pass is one round's latency at every size."""
    table = SampleTable()
    for latencies_ns in passes:
        for size, latency_ns in zip(sizes, latencies_ns, strict=True):
            taken = Measurement((Sample(loads, loads * latency_ns),) * 3, "native", "gpu", slowdown)
            table.add(Label("chase", {"size_bytes": round(size)}), taken)
    return read(BUFFER, pd.DataFrame(table.rows())).findings


def half_width(finding):
    return max(finding.high / finding.value, finding.value / finding.low) - 1


def test_rounds_that_agree_leave_only_the_timers_floor():
    assert half_width(read_passes(LEVELS, LEVELS)["level1_latency_ns"]) < 0.001
    brief = read_passes(LEVELS, LEVELS, loads=400)["level1_latency_ns"]
    assert half_width(brief) == pytest.approx(200 / (400 * 24), rel=0.05)


def test_the_interval_holds_each_allocations_latency():
    found = read_passes(LEVELS, LEVELS * (1 + 0.04 * cliff(200 * KIB)))
    assert holds(found["level2_latency_ns"], 154) and holds(found["level2_latency_ns"], 160.1)
    assert half_width(found["level1_latency_ns"]) < 0.001


def test_the_interval_reaches_the_latency_at_the_best_clock():
    latency = read_passes(1.04 * LEVELS, 1.04 * LEVELS, slowdown=1.04)["level2_latency_ns"]
    assert latency.low == pytest.approx(154, rel=0.001)
    assert latency.high == pytest.approx(1.04 * 154, rel=0.001)


def test_a_disturbed_round_widens_nothing():
    disturbed = LEVELS * np.where(np.arange(len(SIZES)) % 3, 1, 3)
    assert half_width(read_passes(LEVELS, disturbed, LEVELS)["level2_latency_ns"]) < 0.001


@pytest.mark.parametrize("noise", [0.003, 0.02])
def test_intervals_hold_a_rerun(noise):
    rng = np.random.default_rng(0)
    runs = [read_passes(*LEVELS * rng.lognormal(0, noise, (2, len(SIZES)))) for _ in range(6)]
    for name in ("level1_latency_ns", "level2_latency_ns", "dram_latency_ns"):
        held = [holds(one[name], other[name].value) for one in runs for other in runs]
        assert np.mean(held) >= 0.9
        assert max(half_width(each[name]) for each in runs) < 1.5 * noise


def test_a_short_sloping_level_between_two_ramps_is_no_tail():
    """As on Hopper: the ramp before has ended, so the slope promises no further climb."""
    sizes = np.unique([*np.geomspace(KIB, GIB, 41), *np.geomspace(20 * MIB, 60 * MIB, 14)]).round()
    knees = np.log2([180 * KIB, 280 * KIB, 23 * MIB, 31 * MIB, 47 * MIB, 56 * MIB])
    curve = np.interp(np.log2(sizes), knees, [24, 154, 154, 284, 298, 400])
    latency = read_passes(curve, curve, sizes=sizes)["level3_latency_ns"]
    assert holds(latency, 291)
    assert half_width(latency) < 0.03


def test_a_pass_that_sees_one_level_more_still_confirms_the_later_ones():
    found = read_passes(
        LEVELS + 20 * cliff(MIB), LEVELS + 27 * cliff(MIB), LEVELS + 20 * cliff(MIB)
    )
    assert found["level2_size_bytes"].value == pytest.approx(24 * MIB, rel=0.15)
    assert (found["level2_size_bytes"].basis, found["level2_size_bytes"].warning) == ("edge", None)
    count = found["cache_levels"]
    assert (count.value, count.low, count.high) == (2, 2, 3)


def test_a_level_that_only_one_pass_shows_is_in_doubt_with_its_latency():
    found = read_passes(LEVELS + 20 * cliff(MIB), LEVELS + 34 * cliff(MIB))
    assert found["level2_size_bytes"].value == pytest.approx(MIB, rel=0.15)
    assert "Not confirmed" in found["level2_size_bytes"].warning
    assert "Not confirmed" in found["level2_latency_ns"].warning
    assert found["level3_size_bytes"].warning is None
    assert found["cache_levels"].low == 2
