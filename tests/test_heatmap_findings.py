"""What is read from a sweep, what is not, and the Atomics aspect."""

import random
from dataclasses import replace
from itertools import combinations

import pytest

from tests.atomic_support import MADE_UP_GPU, MadeUpBench, made_sweep, merging_rate
from vkbench.aspects.atomics import ASPECTS
from vkbench.atomics.findings import read_findings
from vkbench.atomics.ratio import ratios
from vkbench.atomics.rounds import cell_of, throughput
from vkbench.atomics.sweep import Plan, Sweeper
from vkbench.model.atomic_options import Layout
from vkbench.model.errors import ProofError, UsageError
from vkbench.model.notices import Notices
from vkbench.model.samples import Measurement, Round, Sample
from vkbench.probe.running import read_aspect, sweep_aspect
from vkbench.reporting.heatmap.picture import sweep_picture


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
    assert found.statements[:2] == (
        "Best layout: no single one; 2 cannot be told apart, at 880 to 900 operations/µs. "
        "One is contention 4, padding 2.",
        "Worst layout: contention 1, padding 1, at 10.0 operations/µs.",
    )
    (tile,) = sweep_picture([made_sweep(rate)], [found]).tiles
    marked = [label for row in tile.labels for label in row if not label[0].isdigit()]
    assert marked == ["▼10.0", "▲900", "▲880"]


def test_a_scattered_cell_far_from_the_worst_is_not_called_worst():
    sweep = made_sweep(lambda c, p: 40 if (c, p) == (8, 1) else 160)
    cells = (replace(sweep.cells[0], low=30, high=800), *sweep.cells[1:])
    found = read_findings(replace(sweep, cells=cells))
    assert found.worst.ties == ((8, 1),)
    assert found.statements[1].endswith("Too scattered to rank: 1 more.")


def test_allocations_that_agree_still_allow_for_the_timer():
    rate = throughput([Measurement((Sample(1, 10_000.0),) * 3, "native")] * 7, 1000)
    assert rate.low < 98.5 < 101.5 < rate.high


def test_slow_cells_strewn_over_the_grid_are_no_worst_layout():
    strewn = {(1, 512), (4, 2), (32, 64), (512, 16)}
    found = read_findings(made_sweep(lambda c, p: 30 if (c, p) in strewn else 90))
    assert "as noise would" in found.unknown["worst"]


def test_a_slide_breaks_where_it_is_first_clear_of_the_start():
    rates = {1: 1000, 2: 700, 4: 450, 8: 300, 16: 50, 32: 40}
    found = read_findings(made_sweep(lambda c, p: rates.get(c), spread=1.3))
    assert "between contention 2 and 4; at 4 it is 45% of that at 1." in found.statements[2]


@pytest.mark.parametrize(("second", "earliest"), [(980, 3), (850, 3), (790, 2), (700, 2)])
def test_a_fall_near_the_threshold_is_within_the_breaks_range(second, earliest):
    rates = {1: 1000, 2: second, 4: 450, 8: 200, 16: 90}
    found = read_findings(made_sweep(lambda c, p: rates.get(c), spread=1.08))
    assert found.contention_break.earliest == earliest


def test_wide_intervals_alone_do_not_move_a_cliff_to_the_start():
    sweep = made_sweep(lambda c, p: 1000 if c == 1 else 915 if c < 64 else 200, spread=1.35)
    assert read_findings(sweep).contention_break.earliest == 33


def test_a_break_names_only_measured_contentions():
    rates = {1: 1000, 8: 1000, 16: 700, 32: 300, 64: 200}
    found = read_findings(made_sweep(lambda c, p: rates.get(c), spread=1.25))
    assert "between contention 16 and 32" in found.statements[2]


def test_a_sweep_with_no_possible_cell_is_refused():
    bench = MadeUpBench()
    with pytest.raises(UsageError, match=r"no cell .* only 1,024 threads can share a word"):
        Sweeper(bench, Plan(contentions=[4096], workgroups=1)).run(lambda _label, _done: None)
    assert not bench.jobs


def test_no_merging_says_where_it_could_hide():
    rates = {1: 1000, 16: 100, 32: 60, 1024: 900}
    coarse = read_findings(made_sweep(lambda c, p: rates.get(c)))
    assert "jumps from contention 32 to 1024" in coarse.unknown["merge"]
    assert "would show no jump" in read_findings(made_sweep(lambda c, p: 100)).unknown["merge"]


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
    (statement,) = found.statements
    assert "slowed device" in statement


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


def test_a_layout_that_was_only_unlucky_in_the_sweep_is_not_named_worst(monkeypatch):
    def rate(contention, padding):
        is_final = any(job.iterations is None for job in bench.jobs[121:])  # past a first round
        slow = {1: 50_000, 2: 54_000, 4: 54_000 if is_final else 48_000}
        return slow.get(padding, 200_000) if contention == 16 else 200_000

    bench = MadeUpBench(placement=lambda name: 1 + int(name.split()[-1]) % 3 / 10)
    monkeypatch.setattr("tests.atomic_support.merging_rate", rate)
    assert run_aspect(bench).findings["worst_padding"].value == 1


def test_a_step_is_found_where_each_pass_has_one_sample_of_a_cell():
    bench = MadeUpBench()
    bench.effort = 0.25
    result = run_aspect(bench)
    assert {job.min_samples for job in bench.jobs if job.step.push[:2] == (2, 2)} == {1}
    steps = [result.findings[name] for name in ("break_contention", "merge_contention")]
    assert [(each.value, each.basis) for each in steps] == [(4, "edge"), (32, "edge")]


def test_a_step_that_only_one_allocation_shows_is_withheld(monkeypatch):
    def rate(contention, padding):
        is_first = bench.jobs[-1].step.bindings[0].name.endswith(" 0")
        return merging_rate(contention, padding) if is_first else 12_500

    monkeypatch.setattr("tests.atomic_support.merging_rate", rate)
    bench = MadeUpBench()
    bench.effort = 0.25
    assert {"break_contention", "merge_contention"} <= set(run_aspect(bench).unknown)


def test_the_aspect_states_its_extremes_from_fresh_allocations():
    bench = MadeUpBench(placement=lambda name: 0.9 + 0.05 * (int(name.split()[-1]) % 5))
    findings = run_aspect(bench).findings
    for name, basis in (("best_ops_per_us", "rounds"), ("worst_ops_per_us", "assumed")):
        found = findings[name]
        assert found.basis == basis
        assert found.low < 0.98 * found.value < 1.02 * found.value < found.high


def test_the_aspect_fails_on_a_wrong_result():
    def mishap(job):
        if job.step.push[:2] == (8, 4):
            raise ProofError("it lied")

    result = run_aspect(MadeUpBench(mishap=mishap))
    assert (result.status, result.reason) == ("failed", "it lied")


def with_collisions(padding, allocations):
    """On these allocations of four, the few lines of contention 1024 collide at this padding."""
    sweep = made_sweep()

    def cell(made):
        hit = allocations if (made.contention, made.padding) == (1024, padding) else ()
        times = [(1.5 if number in hit else 1) * 1e12 / made.throughput for number in range(4)]
        rounds = [Measurement((Sample(1, time),), "native") for time in times]
        return cell_of(Layout(made.contention, made.padding), rounds, 10**9)

    return read_findings(replace(sweep, cells=tuple(map(cell, sweep.cells))))


def test_passes_that_agree_settle_on_one_padding():
    for found, padding in ((with_collisions(64, ()), 16), (with_collisions(64, range(4)), 128)):
        assert found.statements[3] == (
            f"Settled padding: past padding {padding}, nothing changes by more than 30%."
        )


@pytest.mark.parametrize("allocations", list(combinations(range(4), 2)))
def test_collisions_on_any_half_of_the_allocations_give_a_range(allocations):
    found = with_collisions(64, allocations)
    assert (found.settled_padding.earliest, found.settled_padding.padding) == (9, 128)
    assert found.statements[3].endswith("on some allocations, past 16 already.")


@pytest.mark.parametrize("allocation", range(4))
def test_one_slow_allocation_in_four_changes_nothing(allocation):
    assert with_collisions(64, [allocation]).statements[3] == with_collisions(64, ()).statements[3]


def test_a_contention_that_one_pass_sees_unsettled_is_left_open():
    found = with_collisions(1024, (1, 3))
    assert found.settled_padding.unsettled == (1024,)
    assert found.statements[3].endswith("at contention 1 to 512; contention 1024 may need more.")


def test_a_sweep_without_rounds_says_that_it_is_one_pass():
    assert read_findings(made_sweep()).statements[3].endswith("(one pass).")


def test_the_aspect_gives_a_bound_where_a_contention_does_not_settle(monkeypatch):
    def rate(contention, padding):
        return merging_rate(contention, padding) / (2 if contention == padding == 1024 else 1)

    monkeypatch.setattr("tests.atomic_support.merging_rate", rate)
    found = run_aspect(MadeUpBench()).findings["settled_padding"]
    assert (found.value, found.low, found.high, found.basis) == (16, 9, None, "bound")
