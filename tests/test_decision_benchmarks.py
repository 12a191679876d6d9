"""What the benchmarks of decisions make of their figures. No time is judged."""

import pytest

import vkbench
from benchmarks import advice, advice_cases, decisions
from tests import made_reports as made
from vkbench.model.estimate import Estimate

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


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("shared_row_words", 33),
        ("thread_tile", 2),
        ("gather_or_scatter", "gather"),
        ("fuse_below", 9999),
    ],
)
def test_both_kernels_of_a_piece_of_advice_give_the_right_result(name, value):
    target = vkbench.Target(device="llvmpipe", max_dispatch_ms=20_000)
    cases = dict(advice_cases.PAIRS[name](value, 64))
    assert len(cases) == 2
    for case in cases.values():
        assert vkbench.profile(case, ceilings=False, target=target).checked


@pytest.mark.parametrize(("other_ns", "verdict"), [(20, "right"), (11, "unclear"), (5, "wrong")])
def test_advice_is_right_only_if_the_intervals_part(other_ns, verdict):
    other = Estimate(other_ns, other_ns - 1, other_ns + 1)
    assert advice.judged(Estimate(10, 9, 11), other) == verdict


def test_a_run_with_no_advice_fails(tmp_path, capsys):
    made.save_run(tmp_path / "run", made.half_finished("GPU"))
    assert advice.main(["--run", str(tmp_path / "run")]) == 1
    assert capsys.readouterr().out.count("no advice") == len(advice_cases.PAIRS)
