"""What the benchmarks of decisions make of their figures. No time is judged."""

import pytest

from benchmarks import decisions
from tests import made_reports as made

REPORT = made.with_findings(
    made.desktop(),
    "BufferBandwidth",
    gather_gbps=made.rate(100),
    scatter_gbps=made.rate(50, warning="It was shared."),
    next_barrier_dispatch_us=made.about(3, "us"),
)


@pytest.mark.parametrize(
    ("cuda", "verdict", "agrees"),
    [
        ({"gather_gbps": 104}, "agrees", True),
        ({"gather_gbps": 94}, "differs", False),
        ({"scatter_gbps": 50}, "in doubt", False),
        ({"stride2_read_gbps": 50}, "missing", False),
        ({"next_barrier_dispatch_us": 1}, "not alike", True),
    ],
)
def test_a_finding_agrees_with_cuda_only_if_it_is_stated_and_close(cuda, verdict, agrees):
    table, passed = decisions.compared(REPORT, cuda)
    assert (table.splitlines()[-1].split("|")[-2].strip(), passed) == (verdict, agrees)
