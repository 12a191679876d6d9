"""A plain fp32 load: the reference kernel, and the probe for how threads map to hardware."""

from vkbench.device.steps import Dispatch, Kernel
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job

FMAS_PER_ITERATION = 128
FLOAT_ONE = 0x3F800000


def busy_job(workgroup_size: int, groups: int, chains: int = 8) -> Job:
    proof = Checksum(workgroup_size * groups, lambda iterations: FMAS_PER_ITERATION * iterations)
    kernel = Kernel("busy", (workgroup_size, chains))
    return Job(Dispatch(kernel, groups, (proof.buffer,), (FLOAT_ONE, FLOAT_ONE, 0)), proof)
