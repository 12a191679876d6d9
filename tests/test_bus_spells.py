"""Which rounds across a bus give its rate, and when to stop taking them."""

import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.peak_support import PLAIN_GPU, RuledBench, run_aspect
from vkbench.aspects import bus_spells
from vkbench.model.samples import Measurement, Sample


def rounds(*rates_by_round):
    return [
        Measurement(tuple(Sample(1, 1e8 / rate) for rate in rates), "native")
        for rates in rates_by_round
    ]


def schedule(effort=1.0):
    probe = SimpleNamespace(device=PLAIN_GPU, bench=SimpleNamespace(effort=effort))
    return bus_spells.schedule(probe)


@pytest.mark.parametrize(
    ("rates", "is_settled"),
    [
        ([(51, 51, 51)] * 3, True),
        ([(38, 38), *[(51, 51)] * 3], True),  # two samples a round, as --quick takes
        ([(51, 51, 51), (38, 38, 38)] * 4, False),  # one allocation only
        ([(47.9, 46, 47.5), (50.8, 47.6, 47.4), (47.6, 47.2, 48.5)], False),  # a sample saw more
    ],
)
def test_rounds_go_on_until_three_in_a_row_show_the_ceiling(rates, is_settled):
    assert schedule().is_settled(rounds(*rates)) == is_settled


def test_a_budget_shortens_the_wait_for_a_spell_to_pass():
    assert schedule(0.1).spare_seconds < schedule().spare_seconds / 4


@pytest.mark.parametrize("seed", range(5))
def test_the_lucky_rounds_of_shared_memory_are_no_ceiling(seed):
    chance = random.Random(seed)
    bench = RuledBench(
        lambda job: job.step.size_bytes / 20 * chance.lognormvariate(0, 0.04),
        replace(PLAIN_GPU, kind="integrated"),
    )
    peak = run_aspect("Transfer", bench).findings["host_to_device_gbps"]
    assert peak.low < 20 and peak.high is None
    assert sum(job.wants_best_clock for job in bench.jobs) <= 2 * bus_spells.EVEN_ROUNDS
