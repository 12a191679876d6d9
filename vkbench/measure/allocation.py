"""The one search for how much memory a device will really give."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from vkbench.measure.job import Bench, Job
from vkbench.measure.rounds import try_out
from vkbench.model.errors import AllocationError
from vkbench.model.units import MIB


def halvings(size_bytes: int, unit_bytes: int = 1) -> Iterator[int]:
    """From this size down to about a MiB, in whole units."""
    while True:
        yield (size_bytes := size_bytes // unit_bytes * unit_bytes)
        if size_bytes <= MIB:
            return
        size_bytes //= 2


def _briefest(job: Job) -> Job:
    if job.looped and job.iterations is None:  # its time is not kept, so it needs no calibration
        job = replace(job, iterations=1, differential=False)
    return replace(job, min_samples=1, max_seconds=0)


def largest_allocation(bench: Bench, sizes_bytes: Iterable[int], job: Callable[[int], Job]) -> int:
    """The first of these falling sizes whose job can run. If none can, raises the last refusal."""
    refusal = AllocationError("there is no size to try")
    for size_bytes in sizes_bytes:
        try:
            try_out(bench, _briefest(job(size_bytes)))
        except AllocationError as error:
            refusal = error
            bench.start_afresh()
        else:
            return size_bytes
    raise refusal
