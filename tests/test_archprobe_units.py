"""ArchProbeReport.json, where ArchProbe counts in another unit than our findings."""

import pytest

from tests.made_reports import exact, measured
from vkbench.formats.archprobe_report import archprobe_document
from vkbench.model.device import DeviceInfo
from vkbench.model.findings import Report


@pytest.mark.parametrize(
    ("origin", "widths", "expected"),
    [
        ("vkbench", (32,), (48, 96)),
        ("vkbench", (32, 64), (None, None)),
        ("archprobe", (), (12, 24)),
    ],
)
def test_resident_workgroups_are_counted_as_workgroups_of_one_thread(origin, widths, expected):
    counts = {"workgroups_at_full_use": 12, "workgroups_at_half_use": 24}
    aspects = {
        "WarpSizeMethodB": measured(warp_size=exact(32, "threads")),
        "RegCount": measured(**{name: exact(n, "workgroups") for name, n in counts.items()}),
    }
    report = Report(DeviceInfo("GPU", subgroup_sizes=widths), aspects, origin=origin)
    section = archprobe_document(report)["RegCount"]
    assert (
        tuple(section.get(f"{use}RegConcurWorkgroupCount") for use in ("Full", "Half")) == expected
    )
