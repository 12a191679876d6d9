"""Working sets larger than a shader can bind: a pass over several buffers, and ballast for a ring.

Vulkan promises only 128 MiB in a binding and four bindings, so no kernel sees all of such a set.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from vkbench.device.steps import Copy, Dispatch, Step
from vkbench.kernels.streams import TileShape, read_job, storage, untimed
from vkbench.measure.job import Check, Job, Verdict
from vkbench.model.units import MIB

_BALLAST_SHAPE = TileShape(128, 4)
_BALLAST_GROUPS = 128
_BALLAST_BYTES = 64 * MIB  # in one buffer


@dataclass(frozen=True)
class _PiecesCheck:
    """The kernel's own check, told how many of its iterations each piece had."""

    check: Check
    counts: tuple[int, ...]
    per_sample: bool = False

    def before(self) -> Sequence[Step]:
        return self.check.before()

    def after(self) -> Sequence[Step]:
        return self.check.after()

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        return self.check.judge(list(islice(cycle(self.counts), len(dispatched))), reads)


@dataclass(frozen=True)
class _PiecesJob(Job):
    """An iteration is one whole dispatch, so that no split of a sample straddles two buffers."""

    pieces: tuple[Dispatch | Copy, ...] = ()

    def with_iterations(self, iterations: int, done: int = 0) -> Dispatch | Copy:
        return self.pieces[done]


def one_after_another(passes: Sequence[Job], work: float, most: int) -> tuple[Job, float]:
    """Equal passes as one job, in dispatches of at most so many iterations, each of this work."""
    first = passes[0]
    if len(passes) == 1:
        return first, work
    total = first.iterations or 1
    count = math.ceil(total / most)
    bounds = [(total * n // count, total * (n + 1) // count) for n in range(count)]
    pieces = tuple(each.with_iterations(end - at, at) for each in passes for at, end in bounds)
    job = _PiecesJob(
        first.step,
        _PiecesCheck(first.check, tuple(end - at for at, end in bounds)),
        tuple(step for each in passes for step in each.setup),
        iterations=len(pieces),
        max_iterations=1,
        resumes=True,
        pieces=pieces,
    )
    return job, work * total / count


def ballast(size_bytes: int) -> tuple[Step, ...]:
    """Pushes so many bytes through the caches.

    They are read as well as written, since a cache need not keep what is only written.
    """
    steps: list[Step] = []
    round_bytes = _BALLAST_GROUPS * _BALLAST_SHAPE.tile_bytes
    for number, at in enumerate(range(0, size_bytes, _BALLAST_BYTES)):
        used_bytes = min(_BALLAST_BYTES, math.ceil((size_bytes - at) / round_bytes) * round_bytes)
        data = storage(_BALLAST_BYTES, f"ballast {number}")
        job, _ = read_job(
            "buffer", data, used_bytes, _BALLAST_SHAPE, _BALLAST_GROUPS, one_pass=True
        )
        steps += [*job.setup, *untimed(job, used_bytes)]
    return tuple(steps)
