"""The benchmark's reading of other tools, and its tables."""

import json
import sys

import pytest

from benchmarks import run
from benchmarks.rivals import UnavailableError, clpeak_peaks, read_clpeak
from benchmarks.tables import peak_table
from tests.peak_support import PLAIN_GPU

CLPEAK = """
Platform: Some CPU platform
  Device: other
    Single-precision compute (GFLOPS)
      float   : 9999.00

Platform: Some GPU platform
  Device: plain
    Driver version  : 1.0 (Linux x64)
    Compute units   : 4

    Global memory bandwidth (GBPS)
      float   : 90.50
      float2  : 101.25

    Single-precision compute (GFLOPS)
      float   : 500.00
      float16 : 480.00

    No double precision support! Skipped

    Integer compute (GIOPS)
      int   : 250.00
"""


def cells(table, peak):
    (line,) = (line for line in table.splitlines() if line.startswith(f"| {peak},"))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_clpeak_gives_its_best_width_on_the_same_device():
    assert read_clpeak(CLPEAK, "plain") == {"DRAM read": 101.25, "fp32": 500, "int32": 250}


@pytest.mark.parametrize("output", ["", CLPEAK.replace("plain", "third"), CLPEAK + CLPEAK])
def test_clpeak_on_another_or_an_ambiguous_device_is_not_compared(output):
    with pytest.raises(UnavailableError, match="exactly one must be plain"):
        read_clpeak(output, "plain")


def test_a_rival_that_fails_is_quoted(tmp_path, monkeypatch):
    tool = tmp_path / "clpeak"
    tool.write_text(f"#!{sys.executable}\nraise SystemExit('no platforms found')\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match="clpeak failed: no platforms found"):
        clpeak_peaks(PLAIN_GPU, tmp_path)


def test_the_table_gives_median_spread_and_ratio():
    runs = [{"fp32": 990.0, "fp64": 5.0}, {"fp32": 1000.0}, {"fp32": 1020.0}]
    table = peak_table(runs, {"CUDA": {"fp32": 1250.0, "fp16": 7.0}})
    assert cells(table, "fp32") == ["1,000", "3.00%", "1,250", "0.800"]
    assert cells(table, "fp16") == ["-", "-", "7.0", "-"]
    assert cells(table, "fp64") == ["5.0", "-", "-", "-"]


def test_without_rivals_the_peaks_are_still_printed(tmp_path, monkeypatch, capsys):
    def stand_in(results, shown, *more, timed=True):
        if shown.startswith("arch"):
            more[-1].mkdir()
            findings = {"fp32_gflops": {"value": 50.0, "warning": "Impossible."}}
            report = {"aspects": {"Gflops": {"findings": findings}}}
            (more[-1] / "report.json").write_text(json.dumps(report))

    monkeypatch.setattr(run, "run_vkbench", stand_in)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert run.main(["--device", "llvmpipe", "--runs", "2"]) == 0
    printed = capsys.readouterr().out
    assert cells(printed, "fp32") == ["50.0", "0.00%"]
    for text in ("[CPU]", "nvcc is not installed", "clpeak is not installed", "Impossible."):
        assert text in printed


def test_only_a_command_that_succeeds_is_timed():
    results = run.Results()
    run.run_vkbench(results, "--help")
    run.run_vkbench(results, "no-such-command")
    assert list(results.seconds) == ["vkbench --help"]
    assert results.failed
    assert "status 2" in results.remarks[0]


@pytest.mark.parametrize("arguments", [["--runs", "0"], ["--runs", "x"], ["--out", "."]])
def test_bad_options_get_one_line(arguments, capsys):
    assert run.main(arguments) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
