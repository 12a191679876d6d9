"""The checks of benchmarks.agreement, on made runs."""

from dataclasses import replace

from benchmarks import agreement
from benchmarks import agreement_checks as checks
from tests.made_reports import about, exact, measured, rate
from vkbench.model.device import DeviceInfo
from vkbench.model.findings import Report

CORES, LEVEL = exact(132, "cores", basis="exact"), about(24e6, "B", 0.1)


def run(peak=None, cores=CORES, level=LEVEL):
    aspects = {
        "Gflops": measured(fp32_gflops=peak or rate(1000, shape="x8")),
        "CoreCount": measured(**{"cores": cores} if cores else {}),
        checks.HIERARCHY: measured(level2_size_bytes=level),
    }
    return Report(DeviceInfo("made"), aspects)


IDLE = {"first": run(), "second": run(rate(1004, shape="x8"))}


def test_runs_that_agree_pass_every_check():
    outcomes = [
        checks.overlap(IDLE),
        checks.widths(IDLE, "peak"),
        checks.limits(IDLE, {"Gflops.fp32_gflops": 1005}),
        checks.beside_neighbour("light", run(), IDLE, is_light=True),
    ]
    assert [list(each.faults) for each in outcomes] == [[]] * 4
    assert outcomes[0].summary.startswith("0 of 3 pairs")


def test_disjoint_intervals_are_named():
    outcome = checks.overlap({**IDLE, "third": run(rate(1100, shape="x8"))})
    assert outcome.faults == ["Gflops.fp32_gflops: 2 pairs"]


def test_a_wide_peak_and_one_past_the_limit_are_faults():
    wide = {"wide": run(about(1000, "GFLOP/s", 0.02, shape="x8"))}
    assert checks.widths(wide, "peak").faults == ["Gflops.fp32_gflops: up to ±2.0%, in 1 runs"]
    faults = checks.limits(IDLE, {"Gflops.fp32_gflops": 1002, "Gflops.typo": 1}).faults
    assert faults == ["Gflops.typo was never measured", "Gflops.fp32_gflops reached 1,004"]


def test_beside_a_heavy_load_a_bound_or_silence_will_do_but_no_wrong_figure():
    bound = replace(rate(500, shape="x8"), high=None, basis="bound")
    honest = checks.beside_neighbour("heavy", run(bound, cores=None), IDLE, is_light=False)
    wrong = checks.beside_neighbour("heavy", run(rate(500)), IDLE, is_light=False)
    assert (honest.faults, wrong.faults) == ([], ["Gflops.fp32_gflops is 500, and idle 1000"])


def test_beside_a_light_load_counts_and_levels_must_all_be_there():
    shrunk = run(cores=None, level=about(20e6, "B", 0.2))
    assert checks.beside_neighbour("light", shrunk, IDLE, is_light=True).faults == [
        "CoreCount.cores is not exact",
        f"{checks.HIERARCHY}.level2_size_bytes is not within 15% of idle",
    ]


def test_one_idle_run_is_refused_before_any_work(tmp_path, capsys):
    assert agreement.main(["--out", str(tmp_path / "runs"), "--idle", "1"]) == 2
    assert "--idle is 2 or more" in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()
