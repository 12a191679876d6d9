"""Curves whose message is faint: one last point, a small step, a tie, a dip."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.test_doubtful_tables import BUFFER, SIZES, cliff, read, read_curve
from vkbench.aspects.buffer_line import nearest_cache_bytes
from vkbench.formats.archprobe_tables import COLUMNS, convert
from vkbench.model.device import DeviceInfo
from vkbench.model.findings import Finding
from vkbench.model.units import KIB, MIB
from vkbench.probe import Context, InconclusiveError
from vkbench.reporting.text import format_finding, format_interval

OCTAVES = 2.0 ** np.arange(11, 27)
TWO_LEVELS = 40 + 80 * cliff(16 * KIB) + 190 * cliff(4 * MIB)


def jitter(count, noise=0.002, seed=0):
    return np.random.default_rng(seed).lognormal(0, noise, count)


def read_rows(name, rows):
    return read(name, convert(name, pd.DataFrame(rows, columns=COLUMNS[name]), {}))


def read_widths(times_us, repeat_us):
    rows = [(4 << at, 3200, time) for at, time in enumerate(times_us)]
    return read_rows("BufferVecWidth", [(4, 100, 31.2), (4, 3200, repeat_us), *rows])


def read_pairs(times_us):
    rows = [(256, 4 * at, 256, 400, time) for at, time in enumerate(times_us, 1)]
    return read_rows("BufferCachelineSize", rows)


def test_a_last_point_far_above_the_rest_is_an_edge_that_rests_on_it():
    latencies = 22 + 59 * cliff(32 * KIB, OCTAVES) + 119 * cliff(32 * MIB, OCTAVES)
    found = read_curve(latencies * jitter(len(OCTAVES)), OCTAVES).findings
    first, second = found["level1_size_bytes"], found["level2_size_bytes"]
    assert (first.low, first.warning) == (32 * KIB, None)
    assert (second.low, second.high) == (32 * MIB, 64 * MIB)
    assert "one point" in second.warning
    assert (found["cache_levels"].value, found["cache_levels"].low) == (2, 1)
    assert found["level2_latency_ns"].value == pytest.approx(81, rel=0.01)
    assert "last_latency_ns" not in found


def test_a_last_point_past_any_cache_is_only_noted():
    result = read_curve(TWO_LEVELS * (1 + 1.5 * cliff(SIZES[-2])))
    assert result.findings["cache_levels"].value == 2
    assert result.findings["dram_latency_ns"].value == pytest.approx(310)
    assert any("last point, at 1 GiB, is 2.5 times" in note for note in result.notes)


def test_a_size_in_doubt_is_no_ground_for_a_line_size():
    result = read_curve(TWO_LEVELS)
    size = result.findings["level1_size_bytes"]
    assert nearest_cache_bytes(Context(DeviceInfo(""), {}, {BUFFER: result}), BUFFER) == size.value
    doubted = replace(result, findings={"level1_size_bytes": replace(size, warning="Unconfirmed.")})
    with pytest.raises(InconclusiveError, match="in doubt"):
        nearest_cache_bytes(Context(DeviceInfo(""), {}, {BUFFER: doubted}), BUFFER)


@pytest.mark.parametrize("share", [0.065, 0.12])
def test_a_small_clean_step_is_noted_and_not_counted(share):
    step = 120 * share * (cliff(513 * KIB) - cliff(4 * MIB))
    result = read_curve((TWO_LEVELS + step) * jitter(len(SIZES), 0.001))
    assert result.findings["cache_levels"].value == 2
    assert result.findings["level2_size_bytes"].low == pytest.approx(4 * MIB, rel=0.2)
    (note,) = result.notes
    assert "after 512 KiB" in note and "TLB" in note
    assert float(note.split("by ")[1].split("%")[0]) == pytest.approx(100 * share, abs=0.3)


@pytest.mark.parametrize("noise", [0.01, 0.03])
def test_neither_noise_nor_a_drift_is_noted_as_a_step(noise):
    drift = np.interp(np.log2(SIZES), [24, 30], [1, 1.15])
    for seed in range(10):
        notes = read_curve(TWO_LEVELS * drift * jitter(len(SIZES), noise, seed)).notes
        assert not any("steps up" in note for note in notes)


def test_of_widths_that_tie_to_the_end_the_narrowest_is_enough():
    result = read_widths([999.1, 1000.2, 1996.8, 4001.3], 998.4)
    width = result.findings["vector_width_words"]
    assert (width.value, width.low, width.high) == (2, 2, 2)


def test_of_widths_that_tie_before_a_fall_the_widest_is_one_instruction():
    result = read_widths([1000, 1910, 3840, 15200, 60800], 1000.5)  # as on Hopper
    width = result.findings["vector_width_words"]
    assert (width.value, width.low, width.high) == (4, 2, 4)


def test_a_rate_that_still_climbs_has_no_best_width():
    assert "ends at its best width" in read_widths([1000, 1001, 1002, 1003], 1000.5).reason


def test_a_tie_that_noise_may_have_made_is_withheld():
    assert "scatter" in read_widths([999.1, 1000.2, 1996.8, 4001.3], 975).reason


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ([1] * 15 + [0.87], "time dips 13% at 64 B, and never rises"),
        ([1] * 7 + [1.5] + [1] * 8, "time is up 50% at 32 B, but in no step"),
        (np.linspace(1, 1.3, 16), "at 64 B, but in no step"),
        ([1, 1.1, 0.95, 1.05, 0.92, 1, 1.08, 0.96] * 2, "scatter too much"),
        ([1] * 16, "costs the same at every distance"),
    ],
)
def test_pairs_without_a_step_say_what_they_do_show(shape, reason):
    result = read_pairs(1000 * np.array(shape) * jitter(16, 0.001))
    assert not result.findings
    assert reason in result.unknown["line_bytes"]


@pytest.mark.parametrize(
    ("low", "shown"), [(2, ("≥ 2 levels", "lower bound")), (1, ("2 levels", "at least 1"))]
)
def test_a_count_that_may_be_lower_is_not_shown_as_its_own_bound(low, shown):
    count = Finding(2, "levels", low, None)
    assert (format_finding(count), format_interval(count)) == shown
