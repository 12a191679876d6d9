"""An imported table has no rounds, so its own scatter must show in what is read from it."""

import numpy as np
import pandas as pd
import pytest

from tests.noisy_imports import is_wrong, score, with_noise
from tests.test_doubtful_tables import BUFFER, read
from vkbench.formats.archprobe_tables import COLUMNS, convert
from vkbench.formats.loading import load_report
from vkbench.formats.tables import table_csv

DEVICE = {"LogicThreadCount": 256, "SmCount": 4}


def gflops(native_width):
    widths = (16, 1, 2, 4, 8, 16)
    return [(bits, n, 100, 9000 * max(1, native_width / n)) for bits in (16, 32) for n in widths]


def bandwidth():
    return [(16 << n, 1000, 200 if n < 9 else 90 if n < 15 else 25) for n in range(22)]


def chase():
    return [(size, 16, 1000, 100 if size <= 32768 else 250) for size in range(16, 49152, 16)]


def read_noisy(name, rows, noise, seed=0):
    frame = pd.DataFrame(rows, columns=COLUMNS[name])
    return read(name, convert(name, with_noise(frame, noise, np.random.default_rng(seed)), DEVICE))


@pytest.mark.parametrize("noise", [0.05, 0.2])
@pytest.mark.parametrize(
    ("name", "rows"),
    [("Gflops", gflops(1)), ("Gflops", gflops(4)), ("BufferBandwidth", bandwidth())],
    ids=["scalar", "SIMD", "bandwidth"],
)
def test_findings_from_noisy_rows_hold_the_truth(name, rows, noise):
    clean = read_noisy(name, rows, 0).findings
    runs = [read_noisy(name, rows, noise, seed).findings for seed in range(25)]
    wrong = [is_wrong(each, clean[key]) for found in runs for key, each in found.items()]
    assert len(wrong) >= 50
    assert np.mean(wrong) <= 0.05


def test_the_luckiest_row_does_not_pass_for_the_peak():
    truth = read_noisy("Gflops", gflops(1), 0).findings["fp32_gflops"].value
    peaks = [read_noisy("Gflops", gflops(1), 0.1, n).findings["fp32_gflops"] for n in range(30)]
    assert np.mean([each.value for each in peaks]) == pytest.approx(truth, rel=0.04)
    assert {each.basis for each in peaks} == {"scatter"}


# A rate that doubles all the way leaves only two repeated rows to judge the noise by.
@pytest.mark.parametrize(("native_width", "ratio"), [(1, 1.03), (4, 1.03), (16, 1.15)])
def test_a_curves_own_shape_is_not_taken_for_noise(native_width, ratio):
    found = read_noisy("Gflops", gflops(native_width), 0.0005).findings
    assert found["fp32_vector_width"].value == native_width
    assert found["fp32_gflops"].high < ratio * found["fp32_gflops"].value


def test_widths_that_noise_hides_are_withheld_with_that_cause():
    assert "scatter" in read_noisy("Gflops", gflops(1), 0.2).unknown["fp32_arch"]


def test_noise_among_the_first_of_many_rows_is_no_level():
    for seed in range(6):
        assert read_noisy(BUFFER, chase(), 0.1, seed).findings["cache_levels"].value == 1


def test_the_margin_is_saved_with_the_table(tmp_path):
    frame = pd.DataFrame(bandwidth(), columns=COLUMNS["BufferBandwidth"])
    table = convert("BufferBandwidth", with_noise(frame, 0.1, np.random.default_rng(0)), DEVICE)
    (tmp_path / "BufferBandwidth.csv").write_text(table_csv(table))
    saved = load_report(tmp_path).finding("BufferBandwidth", "max_read_gbps")
    assert saved == read("BufferBandwidth", table).findings["max_read_gbps"]


def test_the_pixel_4_with_noise_is_seldom_wrong_and_sure(shared_data):
    counts, misses = score(shared_data / "archprobe-pixel4", range(100, 102))
    assert counts["wrong"] <= 0.05 * (counts["wrong"] + counts["right"]), misses
    assert counts["right"] > counts.total() / 3
