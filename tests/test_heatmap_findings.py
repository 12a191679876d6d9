"""What is read from a sweep, what is not, and the Atomics aspect."""

import random
from dataclasses import replace

import pytest

from tests.atomic_support import MADE_UP_GPU, MadeUpBench, made_sweep, merging_rate
from vkbench.aspects.atomics import ASPECTS
from vkbench.aspects.running import read_aspect, sweep_aspect
from vkbench.atomics.findings import read_findings
from vkbench.atomics.ratio import ratios
from vkbench.atomics.rounds import Round
from vkbench.errors import ProofError, UsageError
from vkbench.notices import Notices


def noisy(rate, seed, sigma=0.04):
    draw = random.Random(seed)
    return made_sweep(lambda c, p: rate(c, p) * draw.lognormvariate(0, sigma), spread=1 + 2 * sigma)


@pytest.mark.parametrize("seed", range(5))
def test_planted_changes_are_found(seed):
    found = read_findings(noisy(merging_rate, seed))
    assert (found.contention_break.previous, found.contention_break.contention) == (2, 4)
    assert (found.merge.previous, found.merge.contention) == (16, 32)
    assert found.settled_padding.padding == 16
    assert merging_rate(found.worst.contention, found.worst.padding) == 12_500
    assert "from contention 32, operations on one word are merged" in found.statements[-1]


@pytest.mark.parametrize("seed", range(5))
def test_noise_has_no_winner_break_or_merge(seed):
    found = read_findings(noisy(lambda c, p: 100, seed, sigma=0.06))
    assert {"best", "worst", "contention_break", "merge"} <= set(found.unknown)
    assert len(found.statements) == 5


def test_a_lone_winner_and_its_ties():
    def rate(contention, padding):
        return {(4, 2): 900, (8, 2): 880, (1, 1): 10}.get((contention, padding), 100)

    found = read_findings(made_sweep(rate))
    assert (found.best.contention, found.best.ties) == (4, ((4, 2), (8, 2)))
    assert found.worst.ties == ((1, 1),)


def test_fewer_conflicts_are_not_taken_for_merging():
    assert read_findings(made_sweep(lambda c, p: 100 * c)).merge is None
    wide = made_sweep(lambda c, p: (p >= 64) * (1000 if c > 8 else 10))
    assert "only at a padding of 8 or less" in read_findings(wide).unknown["merge"]


def test_a_fall_at_far_higher_contention_does_not_hide_merging():
    rates = {1: 1000, 16: 100, 32: 900, 1024: 130}
    assert read_findings(made_sweep(lambda c, p: rates.get(c))).merge.contention == 32


def test_padding_that_keeps_mattering_never_settles():
    assert read_findings(made_sweep(lambda c, p: 1000 / p**0.3)).settled_padding is None


def test_a_disturbed_sweep_tells_nothing():
    sweep = made_sweep()
    cells = tuple(replace(cell, flagged=cell.padding > 32) for cell in sweep.cells)
    found = read_findings(replace(sweep, cells=cells))
    assert len(found.unknown) == 5
    assert "slowed device" in found.unknown["merge"]


def test_lone_samples_tell_nothing():
    sweep = made_sweep()
    cells = tuple(replace(cell, rounds=(Round((1.0,)),)) for cell in sweep.cells)
    assert len(read_findings(replace(sweep, cells=cells)).unknown) == 5


@pytest.mark.parametrize("axis", [(1,), (1, 2)])
def test_a_small_grid_says_what_it_lacks(axis):
    assert "takes 3 contentions" in read_findings(made_sweep(axis=axis)).unknown["merge"]


def test_ratios_pair_like_with_like():
    add, cas = (made_sweep(lambda c, p, n=n: n, op=op) for op, n in (("add", 8), ("cas", 2)))
    found = ratios([add, cas], [cas, add], Notices())
    assert {cell.ratio for ratio in found for cell in ratio.cells} == {1}
    with pytest.raises(UsageError, match="A holds 2 sweeps and B holds 3"):
        ratios([add, cas], [add, add, cas], Notices())
    with pytest.raises(UsageError, match="no measured layout in common"):
        ratios([add], [made_sweep(axis=(3,))], Notices())


def run_aspect(bench):
    (aspect,) = ASPECTS
    context = aspect.context(MADE_UP_GPU, {})
    return read_aspect(aspect, sweep_aspect(aspect, bench, context), context)


def test_the_aspect_reads_its_findings_from_its_table():
    result = run_aspect(MadeUpBench())
    values = {name: finding.value for name, finding in result.findings.items()}
    expected = {"break_contention": 4, "merge_contention": 32, "settled_padding": 16}
    assert (
        values.items() >= {**expected, "device_latency_ns": 250, "shared_latency_ns": 250}.items()
    )
    assert values["worst_ops_per_us"] == pytest.approx(12_500)
    assert result.plots[0].cells[0][4] == pytest.approx(merging_rate(16, 1))


def test_the_aspect_fails_on_a_wrong_result():
    def mishap(job):
        if job.step.push[:2] == (8, 4):
            raise ProofError("it lied")

    result = run_aspect(MadeUpBench(mishap=mishap))
    assert (result.status, result.reason) == ("failed", "it lied")
