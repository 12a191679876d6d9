"""Jobs that start on this machine, with a thread to wait for each."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from vkbench.fleets.jobs import Ended, FleetProgress, Job, Outcome, run_job
from vkbench.fleets.members import HERE, Member, Reach, find_members


class ThreadPool:
    def __init__(self, at_once: int | None) -> None:
        self._at_once = at_once

    def find(self, reach: Reach) -> list[Member]:
        return find_members(reach)

    def run(self, jobs: Sequence[Job], progress: FleetProgress) -> Ended:
        stop = threading.Event()
        gpus: dict[str, threading.Lock] = defaultdict(threading.Lock)
        slots = threading.Semaphore(self._at_once or len(jobs))

        def run(job: Job, gpu: threading.Lock) -> Outcome:
            with gpu, slots:
                if stop.is_set():
                    return Outcome(1, "it was not started")
                told = partial(progress, job.member.name)
                try:
                    return run_job(job, HERE, job.folder, told, stop.is_set)
                except OSError as error:
                    return Outcome(1, f"it could not be run: {error}")

        with ThreadPoolExecutor(len(jobs) or 1) as pool:
            try:
                running = {pool.submit(run, job, gpus[job.member.gpu]): job for job in jobs}
                for future in as_completed(running):
                    yield running[future], future.result()
            finally:
                stop.set()
