"""The quick part of `make drivers`, and its judgement of what a CPU cannot do."""

from dataclasses import replace

import pytest

from scripts import drivers
from scripts.outputs import BuildError
from tests.made_reports import about, desktop, exact, measured
from vkbench.formats.loading import load_report

CHASE = "ImageCacheHierarchyPChase"  # its dispatches come nearest to the watchdog on a CPU


def report_of(**aspects):
    return replace(desktop(), aspects=aspects)


def test_figures_within_the_limits_of_two_cores_pass():
    report = report_of(
        CoreCount=measured(cores=exact(2, "cores")),
        Gflops=measured(fp32_gflops=about(100, "GFLOP/s")),
        Matrix=measured(int8_gops=about(300, "GOP/s")),
    )
    assert list(drivers.faults(report, cores=2)) == []


@pytest.mark.parametrize(
    ("aspect", "name", "finding"),
    [
        ("CoreCount", "cores", exact(4, "cores")),
        ("BufferBandwidth", "level1_read_gbps", about(2000, "GB/s")),
        ("Matrix", "int8_gops", about(1500, "GOP/s")),
    ],
)
def test_an_impossible_figure_is_a_fault_unless_it_is_in_doubt(aspect, name, finding):
    def faults(found):
        gflops = measured(fp32_gflops=about(100, "GFLOP/s"))
        report = report_of(Gflops=gflops, **{aspect: measured(**{name: found})})
        return list(drivers.faults(report, cores=2))

    (fault,) = faults(finding)
    assert fault.startswith(f"{aspect}.{name} is ")
    assert faults(replace(finding, warning="The rounds disagree.")) == []


def test_a_failed_aspect_is_a_fault():
    report = report_of(Gflops=replace(measured(), status="failed", reason="it hung"))
    assert list(drivers.faults(report, cores=2)) == ["Gflops failed: it hung"]


def test_a_run_on_swiftshader_has_no_fault(tmp_path):
    try:
        drivers.DRIVERS["swiftshader"]()
    except BuildError as error:
        pytest.skip(str(error))
    assert drivers.run_on("swiftshader", [CHASE, "--quick"], tmp_path) == []
    report = load_report(tmp_path)
    assert report.device.name.startswith("SwiftShader")
    assert len(report.aspects[CHASE].plots) > 0
