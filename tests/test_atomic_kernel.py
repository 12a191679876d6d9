"""The atomic kernel on lavapipe: its check holds for sound work, and fails for planted faults."""

import os
import struct
from dataclasses import replace
from functools import partial
from itertools import pairwise, product

import pytest

from tests.atomic_support import faulty_spirv
from tests.runner_support.harness import VALIDATION
from vkbench.atomics.rounds import AtomicPoints, round_of
from vkbench.device.steps import Buffer, Read
from vkbench.kernels.atomic import Case, allocation, atomic_job
from vkbench.measure.bench import open_bench
from vkbench.measure.rounds import ONCE, run_rounds
from vkbench.model.atomic_options import CHOICES, Launch, Layout, Variant
from vkbench.model.errors import ProofError
from vkbench.model.table import SampleTable
from vkbench.model.target import Target

LAUNCH = Launch(64, 3)
RAGGED = Layout(5, 3)  # divides neither a workgroup nor the grid
FLOAT_OPS = ("add", "min", "max", "exchange")
KINDS = [
    (op, kind)
    for op, kind in product(CHOICES["op"], CHOICES["type"])
    if kind != "f32" or op in FLOAT_OPS
]
WAYS = list(product(CHOICES["pattern"], CHOICES["memory"], CHOICES["order"], (False, True)))
EVERY = [Variant(*kind, *way) for kind in KINDS for way in WAYS]
# Each operation on each type, with the other options dealt out so that each way comes up once.
COVERING = [Variant(*KINDS[7 * at % len(KINDS)], *way) for at, way in enumerate(WAYS)]


class FaultyBench:
    def __init__(self, bench, fault):
        self.device, self._bench, self._fault = bench.device, bench, fault

    def measure(self, job):
        kernel = replace(job.step.kernel, spirv=faulty_spirv(job.step.kernel.shader, self._fault))
        return self._bench.measure(replace(job, step=replace(job.step, kernel=kernel)))


def run(bench, variant, layout=RAGGED, launch=LAUNCH, iterations=41):
    case = Case(variant, launch, layout)
    variant.require_on(bench.device)
    assert case.obstacle(bench.device, iterations) is None
    table = SampleTable()
    point = AtomicPoints(bench, table).point(
        case, partial(allocation, variant, 1 << 16), iterations
    )
    run_rounds(bench, [point], table, ONCE)
    return table.rounds(point.label)[0]


def words_after(bench, case, iterations):
    """The whole buffer, read by the host and not by the checking shader."""
    words = Buffer(f"read back {case}", case.buffer_bytes)
    job = atomic_job(case, words, bench.device)
    steps = [*job.check.before(), job.with_iterations(iterations), Read(words, words.size_bytes)]
    data = bench.gpu.run(steps, "native")[-1]
    return struct.unpack(f"<{len(data) // 4}I", data)


def test_the_sample_covers_every_operation_and_type():
    assert {(variant.op, variant.type) for variant in COVERING} == set(KINDS)
    assert len({variant.shader for variant in EVERY}) == 20


@pytest.mark.parametrize(
    "variant", EVERY if os.environ.get("VKBENCH_EVERY_ATOMIC") else COVERING, ids=str
)
def test_sound_work_passes(bench, variant):
    taken = run(bench, variant)
    assert all(sample.iterations == 41 and sample.time_ns > 0 for sample in taken.samples)


@pytest.mark.parametrize("pattern", CHOICES["pattern"])
def test_each_word_gets_its_contenders_and_wraps(bench, pattern):
    words = words_after(bench, Case(Variant(pattern=pattern), LAUNCH, RAGGED), iterations=10)
    start = 2**32 - 16
    assert words[::3] == (*[(start + 50) % 2**32] * 38, (start + 20) % 2**32)


def word_of_each_thread(bench, variant, layout):
    case = Case(variant, LAUNCH, layout)
    job = atomic_job(case, Buffer("slots", 4 * LAUNCH.threads), bench.device)
    kernel = replace(job.step.kernel, spirv=faulty_spirv(variant.shader, "reports its word"))
    step = replace(job.with_iterations(1), kernel=kernel)
    data = bench.gpu.run([step, Read(step.bindings[0], 4 * LAUNCH.threads)], "native")[-1]
    return list(struct.unpack(f"<{LAUNCH.threads}I", data))


def test_patterns_place_threads_as_they_say(bench):
    plain = [thread // 5 * 3 for thread in range(LAUNCH.threads)]
    assert word_of_each_thread(bench, Variant(), RAGGED) == plain
    assert word_of_each_thread(bench, Variant(pattern="branched"), RAGGED) == plain
    dealt = word_of_each_thread(bench, Variant(pattern="cross-warp"), RAGGED)
    assert all(len(set(dealt[at : at + 32])) == 32 for at in range(0, LAUNCH.threads, 32))
    first, again, other = (
        word_of_each_thread(bench, Variant(pattern="random", seed=seed), RAGGED)
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert sum(a == b for a, b in pairwise(first)) < 15  # of 153 when contiguous
    assert sorted(first) == sorted(other) == sorted(dealt) == plain


@pytest.mark.parametrize(("op", "kind"), KINDS)
def test_a_lost_update_fails(bench, op, kind):
    """One operation in 7,872 returns as if it had been done. The result is not asked for."""
    with pytest.raises(ProofError):
        run(FaultyBench(bench, "one update lost"), Variant(op, kind), Layout(1, 2))


@pytest.mark.parametrize("op", CHOICES["op"])
def test_a_load_and_store_in_place_of_an_atomic_fails(bench, op):
    memory = "shared" if op in ("max", "xor") else "device"
    with pytest.raises(ProofError):
        run(FaultyBench(bench, "not atomic"), Variant(op, memory=memory), Layout(8, 1))


@pytest.mark.parametrize("op", CHOICES["op"])
def test_one_skipped_turn_fails_the_timed_kernel_itself(bench, op):
    case = Case(Variant(op), LAUNCH, Layout(8, 1))
    job = atomic_job(case, allocation(case.variant, 1 << 16, 0), bench.device)
    with pytest.raises(ProofError) as raised:
        FaultyBench(bench, "one turn skipped").measure(replace(job, iterations=41))
    assert 1 <= raised.value.errors <= 2  # the thread's tally, and perhaps its word


def test_no_work_at_all_fails_for_every_word(bench):
    with pytest.raises(ProofError) as raised:
        run(FaultyBench(bench, "no work"), Variant())
    assert raised.value.errors == 39


@pytest.mark.parametrize("op", ["add", "exchange"])
def test_a_wrong_returned_value_fails(bench, op):
    with pytest.raises(ProofError):
        run(FaultyBench(bench, "wrong value returned"), Variant(op, use_result=True))


def test_floats_are_counted_past_two_to_the_24th(bench):
    variant = Variant(type="f32", memory="shared")
    case = Case(variant, Launch(1024, 1), Layout(1024, 1))
    job = atomic_job(case, allocation(variant, 4, 0), bench.device)
    iterations = 2**24 // 1024 + 7
    job = replace(job, iterations=iterations, known_ns_per_iteration=2e4, min_samples=1)
    assert bench.measure(replace(job, max_seconds=0)).samples[0].iterations == iterations
    with pytest.raises(ProofError):
        FaultyBench(bench, "one update lost").measure(replace(job, max_seconds=0))


@pytest.mark.parametrize("op", CHOICES["op"])
def test_a_sample_split_past_the_loop_limit_resumes(bench, op):
    variant = Variant(op, pattern="branched", use_result=True)
    taken = run(bench, variant, Layout(3, 1), Launch(4, 1), iterations=70_000)
    assert taken.samples[0].iterations == 70_000


def test_cas_loop_retries_only_under_contention(bench):
    alone, crowded = (run(bench, Variant("cas-loop"), Layout(each, 1)) for each in (1, 8))
    assert round_of(alone).attempts_per_success == 1
    assert 1 < round_of(crowded).attempts_per_success <= 8


def test_the_validation_layer_is_silent_on_every_shader(monkeypatch):
    for name, value in VALIDATION.items():
        monkeypatch.setenv(name, value)
    one_each = {variant.shader: variant for variant in EVERY}
    with open_bench(Target(device="llvmpipe", engine="native")) as validated:
        for variant in one_each.values():
            job = atomic_job(Case(variant, LAUNCH, RAGGED), Buffer("any", 4096), validated.device)
            reads = validated.gpu.run(job.all_steps, "native")[-1:]
            assert job.check.judge([1], reads).errors == 0
        assert validated.gpu._workers["native"].stderr == ""


@pytest.mark.parametrize(
    ("hint", "split"),
    [
        ({"known_ns_per_iteration": 1e6}, [10, 10, 10, 2]),
        ({"known_ns_per_iteration": 1e3}, [32]),
        ({"worst_ns_per_iteration": 6e6}, [32]),
        ({"worst_ns_per_iteration": 7e6}, [1, 1]),  # it might pass 200 ms, so trials come first
    ],
)
def test_a_cost_hint_skips_calibration_only_where_that_is_safe(bench, monkeypatch, hint, split):
    case = Case(Variant(), LAUNCH, RAGGED)
    job = atomic_job(case, allocation(case.variant, 1 << 16, 0), bench.device)
    dispatched, run_steps = [], bench.gpu.run

    def spy(steps, engine):
        ours = [step for step in steps if getattr(step, "kernel", None) == job.step.kernel]
        dispatched.extend(step.push[0] for step in ours)
        return run_steps(steps, engine)

    monkeypatch.setattr(bench.gpu, "run", spy)
    monkeypatch.setattr(bench.gpu, "lost_pipelines", False)
    bench.measure(replace(job, iterations=32, min_samples=1, **hint))
    assert dispatched[: len(split)] == split
