"""A plain fp32 load: the reference kernel, and the probe for how threads map to hardware."""

from vkbench.device.steps import Dispatch, Kernel
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import MAX_LOOP_TURNS, Job

FMAS_PER_ITERATION = 128
MAX_CHAINS = 8  # as in bounds.glsl
FLOAT_ONE = 0x3F800000
EXACT_FLOAT_COUNT = 1 << 23  # a float counts in ones up to twice this


def busy_job(
    workgroup_size: int, groups: int, chains: int = 8, fmas: int = FMAS_PER_ITERATION
) -> Job:
    proof = Checksum(workgroup_size * groups, lambda iterations: fmas * iterations)
    kernel = Kernel("busy" if chains <= MAX_CHAINS else "busy.many", (workgroup_size, chains, fmas))
    return Job(
        Dispatch(kernel, groups, (proof.buffer,), (FLOAT_ONE, FLOAT_ONE, 0)),
        proof,
        max_iterations=min(MAX_LOOP_TURNS, EXACT_FLOAT_COUNT * chains // fmas),
    )
