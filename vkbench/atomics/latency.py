"""The latency of an atomic: one thread adds, and each add waits for the result of the last."""

from dataclasses import replace

from vkbench.atomics.rounds import MIN_ROUNDS
from vkbench.kernels.atomic import Case, allocation, atomic_job
from vkbench.measure.job import MAX_LOOP_TURNS, Bench
from vkbench.model.atomic_options import Launch, Layout, Variant
from vkbench.model.estimate import Estimate
from vkbench.model.samples import Measurement

# Slices of a large cache lie at different distances from a core, so the chain visits many words.
CHAIN_WORDS = 128  # and as many adds make an iteration
SCATTERING_PADDING = 1056  # a page and a line, so that neither's address bits repeat
CHAIN_MS = 0.3
MIN_ITERATIONS = 32  # long against the scatter of a dispatch's fixed cost, even in shared memory
MAX_SPREAD = 3.0  # an interval wider than this factor is scatter, not a latency
SCATTERED = "its samples scatter too widely; the device may be shared"
# From run to run the figure moves with the core that runs the chain, which one run cannot show.
RERUN_SPREAD = {"device": 0.05, "shared": 0.02}


def with_rerun_spread(latency: Estimate, memory: str) -> Estimate:
    return latency.widened(RERUN_SPREAD[memory])


def is_sharp(latency: Estimate) -> bool:
    return latency.high <= MAX_SPREAD * latency.low


def chain_rounds(bench: Bench, memory: str) -> list[Measurement]:
    """Relaxed u32 adds, on fresh allocations. Timing 2N less N of them cancels the start-up."""
    layout = Layout(1, 1 if memory == "shared" else SCATTERING_PADDING)
    case = Case(Variant(memory=memory), Launch(CHAIN_WORDS, 1), layout)
    taken = []
    for number in range(MIN_ROUNDS):
        words = allocation(case.variant, case.buffer_bytes, number)
        job = replace(
            atomic_job(case, words, bench.device, chained=True),
            differential=True,
            target_ms=CHAIN_MS,
            min_iterations=MIN_ITERATIONS,
            max_iterations=MAX_LOOP_TURNS // (CHAIN_WORDS + 2),
            max_seconds=0,
        )
        taken.append(bench.measure(job))
    return taken
