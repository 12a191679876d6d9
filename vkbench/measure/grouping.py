"""Which of the jobs that are due may be measured side by side."""

from collections.abc import Iterable

from vkbench.device.steps import Buffer, Image, resources
from vkbench.measure.job import Job
from vkbench.measure.setups import SetupTimes
from vkbench.model.device import DeviceInfo

MAX_JOBS = 64
MAX_SECONDS = 0.25  # so that progress, a deadline and throttling are all noticed soon
MAX_RESOURCES = 96
_CALIBRATION_SAMPLES = 2


def _is_solitary(job: Job, setups: SetupTimes) -> bool:
    if job.is_unbounded:  # a hang must be blamed on the right one
        return True
    return not (job.known_ns_per_iteration or setups.is_brief(job.setup))


def _seconds(job: Job) -> float:
    if job.known_ns_per_iteration:
        return job.min_samples * (job.iterations or 1) * job.known_ns_per_iteration / 1e9
    return (job.min_samples + _CALIBRATION_SAMPLES) * job.target_ms / 1000 / 2


def group(first: Job, later: Iterable[Job], device: DeviceInfo, setups: SetupTimes) -> list[Job]:
    """The first job, and those of the later ones that fit beside it."""
    jobs, seconds = [first], _seconds(first)
    if _is_solitary(first, setups):
        return jobs
    held = _resources(first)
    most_bytes = max(_bytes(held), device.memory_budget_bytes // 2)
    for job in later:
        if len(jobs) == MAX_JOBS or seconds + _seconds(job) > MAX_SECONDS:
            break
        needed = held | _resources(job)
        fits = len(needed) <= MAX_RESOURCES and _bytes(needed) <= most_bytes
        if fits and not _is_solitary(job, setups):
            jobs.append(job)
            held, seconds = needed, seconds + _seconds(job)
    return jobs


def _resources(job: Job) -> set[Buffer | Image]:
    return {each for step in job.all_steps for each in resources(step)}


def _bytes(held: set[Buffer | Image]) -> int:
    return sum(each.size_bytes for each in held)
