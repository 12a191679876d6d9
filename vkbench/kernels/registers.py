"""Jobs that hold registers or shared memory: timed, or counting the workgroups resident at once."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from vkbench.device.steps import Buffer, Dispatch, Fill, Kernel, Read, Step
from vkbench.measure.busy import EXACT_FLOAT_COUNT, FLOAT_ONE
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import MAX_LOOP_TURNS, Job, Verdict

MAX_LIVE_VALUES = 1024  # that the rows of registers.comp hold
_COUNTERS = Buffer("resident workgroups", 12)


@dataclass(frozen=True)
class ResidencyCheck:
    """Every workgroup must have come and gone. Observes the most that were there at once."""

    proof: Checksum
    groups: int
    per_sample: bool = False

    def before(self) -> Sequence[Step]:
        return [*self.proof.before(), Fill(_COUNTERS)]

    def after(self) -> Sequence[Step]:
        return [*self.proof.after(), Read(_COUNTERS, 12)]

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        present, most, arrived = struct.unpack("<III", reads[-1])
        miscounted = present != 0 or arrived != self.groups * len(dispatched)
        return Verdict(self.proof.judge(dispatched, reads).errors + miscounted, (most,))


def register_dispatch(
    size: int, groups: int, live: int, proof: Checksum, counting: bool
) -> Dispatch:
    kernel = Kernel("registers", (size, live))
    return Dispatch(kernel, groups, (proof.buffer, _COUNTERS), (FLOAT_ONE, FLOAT_ONE, 0, counting))


def update_job(workgroup_size: int, live_values: int) -> Job:
    proof = Checksum(workgroup_size, lambda iterations: live_values * iterations)
    step = register_dispatch(workgroup_size, 1, live_values, proof, counting=False)
    most = min(MAX_LOOP_TURNS, EXACT_FLOAT_COUNT // live_values)
    return Job(step, proof, max_iterations=most, differential=True)


def residency_job(workgroup_size: int, groups: int, live_values: int) -> Job:
    proof = Checksum(workgroup_size * groups, lambda _: live_values)
    step = register_dispatch(workgroup_size, groups, live_values, proof, counting=True)
    return _counting(step, proof, groups)


def shared_residency_job(workgroup_size: int, groups: int, shared_bytes: int) -> Job:
    words = shared_bytes // 4
    proof = Checksum(workgroup_size * groups, lambda _: words // workgroup_size)
    kernel = Kernel("shared_use", (workgroup_size, words))
    return _counting(Dispatch(kernel, groups, (proof.buffer, _COUNTERS), (0, words)), proof, groups)


def _counting(step: Dispatch, proof: Checksum, groups: int) -> Job:
    # Lingering must outlast the start of a whole chip's worth of workgroups.
    return Job(
        step, ResidencyCheck(proof, groups), min_iterations=256, min_samples=3, max_seconds=0
    )
