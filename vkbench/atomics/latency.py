"""The latency of an atomic: one thread adds, and each add waits for the result of the last."""

from dataclasses import replace

from vkbench.kernels.atomic import Case, allocation, atomic_job
from vkbench.measure.job import MAX_LOOP_TURNS, Job
from vkbench.measure.rounds import Point, Schedule
from vkbench.model.atomic_options import Launch, Layout, Variant
from vkbench.model.device import DeviceInfo
from vkbench.model.estimate import Estimate

# Slices of a large cache lie at different distances from a core, so the chain visits many words.
CHAIN_WORDS = 128  # and as many adds make an iteration
SCATTERING_PADDING = 1056  # a page and a line, so that neither's address bits repeat
CHAIN_SCHEDULE = Schedule(5, 11, half_width=0.02)
CHAIN_MS = 0.3
MIN_ITERATIONS = 32  # long against the scatter of a dispatch's fixed cost, even in shared memory
MAX_SPREAD = 3.0  # an interval wider than this factor is scatter, not a latency
SCATTERED = "its samples scatter too widely; the device may be shared"


def is_sharp(latency: Estimate) -> bool:
    return latency.high <= MAX_SPREAD * latency.low


def chain_point(device: DeviceInfo, memory: str) -> Point:
    """Relaxed u32 adds, on fresh allocations. Timing a difference cancels the start-up."""
    layout = Layout(1, 1 if memory == "shared" else SCATTERING_PADDING)
    case = Case(Variant(memory=memory), Launch(CHAIN_WORDS, 1), layout)

    def job(number: int) -> Job:
        words = allocation(case.variant, case.buffer_bytes, number)
        return replace(
            atomic_job(case, words, device, chained=True),
            differential=True,
            target_ms=CHAIN_MS,
            min_iterations=MIN_ITERATIONS,
            max_iterations=MAX_LOOP_TURNS // (CHAIN_WORDS + 2),
            max_seconds=0,
        )

    return Point(job, f"{memory}_latency", CHAIN_WORDS)
