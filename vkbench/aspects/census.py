"""The register kernel's two jobs: to be timed, and to count the workgroups resident together."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from vkbench.aspects.aspect import InconclusiveError, Probe
from vkbench.device.steps import Buffer, Dispatch, Fill, Kernel, Read, Step
from vkbench.measure.busy import EXACT_FLOAT_COUNT, FLOAT_ONE
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import MAX_LOOP_TURNS, Job, Verdict

MAX_THREADS = 1 << 22
_COUNTERS = Buffer("census", 12)


@dataclass(frozen=True)
class CensusCheck:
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


def register_dispatch(size: int, groups: int, live: int, proof: Checksum, census: bool) -> Dispatch:
    kernel = Kernel("registers", (size, live))
    return Dispatch(kernel, groups, (proof.buffer, _COUNTERS), (FLOAT_ONE, FLOAT_ONE, 0, census))


def update_job(workgroup_size: int, live_values: int) -> Job:
    proof = Checksum(workgroup_size, lambda iterations: live_values * iterations)
    step = register_dispatch(workgroup_size, 1, live_values, proof, census=False)
    most = min(MAX_LOOP_TURNS, EXACT_FLOAT_COUNT // live_values)
    return Job(step, proof, max_iterations=most, differential=True)


def census_job(workgroup_size: int, groups: int, live_values: int) -> Job:
    proof = Checksum(workgroup_size * groups, lambda _: live_values)
    step = register_dispatch(workgroup_size, groups, live_values, proof, census=True)
    # Lingering must outlast the start of a whole chip's worth of workgroups.
    return Job(step, CensusCheck(proof, groups), min_iterations=256, min_samples=3, max_seconds=0)


def count_resident(probe: Probe, workgroup_size: int, live_values: int) -> int:
    """Workgroups on the chip at once; recorded in the series "census"."""
    groups = probe.filling_groups(workgroup_size, waves=1.5)
    most = min(probe.device.max_workgroup_count[0], MAX_THREADS // workgroup_size)
    while True:
        taken = probe.bench.measure(census_job(workgroup_size, groups, live_values))
        resident = max(count for (count,) in taken.observed)
        # Close to all of them, the count may be of what was launched and not of what fits.
        if resident < 0.8 * groups:
            break
        if groups >= most:
            raise InconclusiveError("every workgroup that could be launched was resident at once")
        groups = min(most, 2 * groups)
    probe.record(
        taken,
        "census",
        workgroup_size=workgroup_size,
        live_values=live_values,
        workgroups=groups,
        resident_workgroups=resident,
    )
    return resident
