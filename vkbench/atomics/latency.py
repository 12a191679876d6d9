"""The latency of an atomic: one thread adds, and each add waits for the result of the last."""

from dataclasses import replace

from vkbench.analysis.statistics import Estimate
from vkbench.atomics.kernel import Case, allocation, atomic_job
from vkbench.atomics.options import Launch, Layout, Variant
from vkbench.measure.job import Bench, Measurement

# Slices of a large cache lie at different distances from a core, so the word's address matters.
ALLOCATIONS = 5
CHAIN_MS = 0.3
MIN_CHAIN = 4096  # long against the scatter of a dispatch's fixed cost, even in shared memory
MAX_SPREAD = 3.0  # an interval wider than this factor is scatter, not a latency
SCATTERED = "its samples scatter too widely; the device may be shared"


def is_sharp(latency: Estimate) -> bool:
    return latency.high <= MAX_SPREAD * latency.low


def chain_rounds(bench: Bench, memory: str) -> list[Measurement]:
    """An iteration is one relaxed u32 add. Differences of 2N and N of them cancel the start-up."""
    case = Case(Variant(memory=memory, use_result=True), Launch(1, 1), Layout(1, 1))
    jobs = (
        atomic_job(case, allocation(case.variant, 4, number), bench.device, chained=True)
        for number in range(ALLOCATIONS if bench.effort >= 1 else 3)
    )
    chains = (
        replace(job, differential=True, target_ms=CHAIN_MS, min_iterations=MIN_CHAIN, max_seconds=0)
        for job in jobs
    )
    return [bench.measure(job) for job in chains]
