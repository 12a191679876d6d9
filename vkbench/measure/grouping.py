"""Which of the jobs that are due may be measured side by side."""

from collections.abc import Iterable

from vkbench.device.steps import Buffer, Dispatch, Image, resources
from vkbench.measure.job import Job
from vkbench.model.device import DeviceInfo

MAX_JOBS = 64
MAX_SECONDS = 0.25  # so that progress, a deadline and throttling are all noticed soon
MAX_RESOURCES = 96
MAX_REPEATED_SETUP = 4  # steps: a set-up runs again after every turn of another job
_CALIBRATION_SAMPLES = 2


def _is_solitary(job: Job) -> bool:
    # Nothing bounds a user's own dispatch, and a hang must be blamed on the right one.
    if not job.looped and isinstance(job.step, Dispatch) and job.step.kernel.spirv:
        return True
    return len(job.setup) > MAX_REPEATED_SETUP and not job.known_ns_per_iteration


def _seconds(job: Job) -> float:
    if job.known_ns_per_iteration:
        return job.min_samples * (job.iterations or 1) * job.known_ns_per_iteration / 1e9
    return (job.min_samples + _CALIBRATION_SAMPLES) * job.target_ms / 1000 / 2


def group(first: Job, later: Iterable[Job], device: DeviceInfo) -> list[Job]:
    """The first job, and those of the later ones that fit beside it."""
    jobs, seconds = [first], _seconds(first)
    if _is_solitary(first):
        return jobs
    held = _resources(first)
    most_bytes = max(_bytes(held), device.memory_budget_bytes // 2)
    for job in later:
        if len(jobs) == MAX_JOBS or seconds + _seconds(job) > MAX_SECONDS:
            break
        needed = held | _resources(job)
        if not _is_solitary(job) and len(needed) <= MAX_RESOURCES and _bytes(needed) <= most_bytes:
            jobs.append(job)
            held, seconds = needed, seconds + _seconds(job)
    return jobs


def _resources(job: Job) -> set[Buffer | Image]:
    return {each for step in job.all_steps for each in resources(step)}


def _bytes(held: set[Buffer | Image]) -> int:
    return sum(each.size_bytes for each in held)
