"""The one loop of rounds, and the second pass that confirms a count, on a scripted bench."""

from collections import Counter
from dataclasses import dataclass, field

import pytest

from tests.faults.fake_gpu import DEVICE, work
from vkbench.measure.rounds import run_rounds
from vkbench.model.errors import MeasurementError
from vkbench.model.samples import Measurement, Sample
from vkbench.model.table import SampleTable
from vkbench.probe import CURVE, FIGURES, Aspect, Point, Reading, Schedule, exact, points, select
from vkbench.probe.peak import FINAL_SCHEDULE
from vkbench.probe.running import read_aspect, sweep_aspect


@dataclass
class ScriptedBench:
    """`time_ns` takes a point's x and how often it has been measured before."""

    time_ns: object = lambda x, earlier: 1000
    flagged: object = lambda x, earlier: False
    slowdown: object = lambda x, earlier: 1.0
    asked: list = field(default_factory=list)
    effort: float = 1.0
    device: object = DEVICE

    def start_afresh(self):
        pass

    def measure(self, job):
        (x,) = job.step.kernel.constants
        earlier = self.asked.count(x)
        self.asked.append(x)
        samples = (Sample(1000, 1000 * self.time_ns(x, earlier)),) * 3
        slowdown, flagged = self.slowdown(x, earlier), self.flagged(x, earlier)
        return Measurement(samples, "native", slowdown=slowdown, flagged=flagged)


def line(count):
    return [Point(work(x), "line", x=x) for x in range(1, count + 1)]


def test_each_round_takes_every_point_once_in_an_order_of_its_own():
    bench = ScriptedBench()
    assert run_rounds(bench, line(12), SampleTable(), Schedule(3))
    orders = [tuple(bench.asked[at : at + 12]) for at in (0, 12, 24)]
    assert all(sorted(order) == list(range(1, 13)) for order in orders)
    assert len({*orders, tuple(range(1, 13))}) == 4


def test_only_an_unsettled_point_gets_more_rounds():
    bench = ScriptedBench(lambda x, earlier: 1000 + 50 * (x == 2) * (earlier % 2))
    run_rounds(bench, line(3), SampleTable(), FIGURES)
    assert Counter(bench.asked) == {1: FIGURES.least, 2: FIGURES.most, 3: FIGURES.least}


@pytest.mark.parametrize(("slowdown", "rounds"), [(1.005, 3), (1.012, 4), (1.2, 3)])
def test_a_peak_gets_more_rounds_where_they_may_lessen_the_clocks_doubt(slowdown, rounds):
    bench = ScriptedBench(slowdown=lambda x, earlier: slowdown if earlier < 3 else 1.0)
    run_rounds(bench, line(1), SampleTable(), FINAL_SCHEDULE)
    assert len(bench.asked) == rounds


def test_rounds_that_the_table_has_are_not_taken_again():
    bench, table = ScriptedBench(), SampleTable()
    run_rounds(bench, line(2), table, CURVE)
    run_rounds(bench, line(3), table, CURVE)
    assert Counter(bench.asked) == {1: 2, 2: 2, 3: 2}


def test_flagged_points_are_retaken_until_the_retakes_run_out():
    passing = ScriptedBench(flagged=lambda x, earlier: earlier < 2)
    run_rounds(passing, line(1), SampleTable(), Schedule(2, retakes=3))
    lasting = ScriptedBench(flagged=lambda x, earlier: True)
    run_rounds(lasting, line(5), SampleTable(), Schedule(2, retakes=3))
    assert (len(passing.asked), len(lasting.asked)) == (4, 5 * 2 + 3)


def test_a_fault_ends_the_rounds_unless_its_point_may_be_dropped():
    def fails_at_two(x, earlier):
        if x == 2:
            raise MeasurementError("no")
        return 1000

    with pytest.raises(MeasurementError):
        run_rounds(ScriptedBench(fails_at_two), line(3), SampleTable(), FIGURES)
    bench = ScriptedBench(fails_at_two)
    run_rounds(bench, line(3), SampleTable(), FIGURES, recover=lambda point, fault: False)
    assert Counter(bench.asked) == {1: 3, 2: 1, 3: 3}


def test_a_deadline_that_has_passed_leaves_one_measurement():
    bench = ScriptedBench()
    assert not run_rounds(bench, line(5), SampleTable(), Schedule(3, deadline=1e-9))
    assert len(bench.asked) == 1


def count_fast_points(time_ns, schedule):
    def read(table, context):
        fast = int((points(select(table, "line"), "x").y < 1500).sum())
        return Reading({"count": exact(fast, "things", "The points before the step.")})

    aspect = Aspect("Step", "", lambda probe: probe.run(line(8), schedule), read)
    context = aspect.context(DEVICE, {})
    return read_aspect(aspect, sweep_aspect(aspect, ScriptedBench(time_ns), context), context)


@pytest.mark.parametrize(("schedule", "basis"), [(CURVE, "exact"), (Schedule(1), "one pass")])
def test_a_count_is_exact_only_after_two_passes(schedule, basis):
    found = count_fast_points(lambda x, earlier: 1000 if x <= 4 else 2000, schedule).findings
    assert (found["count"].value, found["count"].basis) == (4, basis)


def test_a_count_on_which_the_passes_differ_is_withheld():
    result = count_fast_points(lambda x, earlier: 1000 if x <= 4 + earlier else 2000, Schedule(2))
    assert result.status == "inconclusive"
    assert "two separate passes showed 4 and 5" in result.unknown["count"]


def test_passes_that_agree_against_the_whole_are_not_said_to_differ():
    def read(table, context):
        return Reading({"count": exact(table["round"].nunique(), "things", "The rounds.")})

    aspect = Aspect("Rounds", "", lambda probe: probe.run(line(8), Schedule(4)), read)
    context = aspect.context(DEVICE, {})
    result = read_aspect(aspect, sweep_aspect(aspect, ScriptedBench(), context), context)
    assert result.unknown["count"] == "each of two separate passes showed 2, but all rounds 4"


def test_one_disturbed_round_is_outvoted():
    def time_ns(x, earlier):
        return 1000 if x <= 4 and (x, earlier) != (3, 0) else 2000

    found = count_fast_points(time_ns, CURVE).findings["count"]
    assert (found.value, found.basis) == (4, "exact")
