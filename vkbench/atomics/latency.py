"""The latency of an atomic: one thread adds, and each add waits for the result of the last."""

from dataclasses import replace

from vkbench.atomics.kernel import Case, allocation, atomic_job
from vkbench.atomics.options import Launch, Layout, Variant
from vkbench.measure.job import Bench, Measurement

# Slices of a large cache lie at different distances from a core, so the word's address matters.
ALLOCATIONS = 5
CHAIN_MS = 0.3
MIN_CHAIN = 1024  # so that one slow trial cannot leave a chain too short to see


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
