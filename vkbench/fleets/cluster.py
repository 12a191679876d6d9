"""The same jobs on the workers of a Dask cluster. Nothing else in vkbench imports Dask.

A worker starts the job on a GPU or phone that it can reach, and sends the run's files back.
"""

import contextlib
import json
import logging
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed

from vkbench.device.shaders import shader_hashes
from vkbench.files import require_writable, write_atomically
from vkbench.fleets.jobs import STOP_SECONDS, Ended, FleetProgress, Job, Outcome, run_job
from vkbench.fleets.members import HERE, Member, Reach, find_members
from vkbench.fleets.record import file_hash
from vkbench.formats.documents import read_object
from vkbench.model.errors import UsageError, VkbenchError
from vkbench.model.notices import log
from vkbench.version import VERSION

CONNECT_SECONDS = 10
POLL_SECONDS = 0.25
FETCH_SECONDS = 60  # for a few megabytes
Files = dict[str, bytes]  # by their paths within a run's folder


@contextlib.contextmanager
def open_cluster(address: str) -> Iterator["Cluster"]:
    if address.endswith(".json"):  # as --scheduler-file writes; Dask would wait for it for ever
        address = str(read_object(Path(address)).get("address"))
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"no Dask scheduler answers at {address} ({error}); give the address that "
            "`dask scheduler` printed"
        ) from None
    chatter = logging.getLogger("distributed.client")  # tracebacks of a lost scheduler
    with contextlib.ExitStack() as stack:
        stack.callback(chatter.setLevel, chatter.level)
        chatter.setLevel(logging.CRITICAL)
        yield Cluster(stack.enter_context(client), address)


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def find(self, reach: Reach) -> list[Member]:
        """Each worker looks at its own machine. A listed host is asked once, and serves any."""
        with contextlib.suppress(TimeoutError):  # one may have been started just now
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        workers = sorted(self._client.nthreads())
        if not workers:
            raise UsageError(
                f"the scheduler at {self._address} has no workers; start one on each machine with "
                f"`dask worker {self._address}`"
            )
        own = replace(reach, hosts=())
        asked = {self._submit(find_members, own, on=[each]): [each] for each in workers}
        if reach.hosts:
            hosts = Reach(reach.hosts, device=reach.device)
            asked[self._submit(find_members, hosts, on=workers)] = workers
        seen: list[Member] = []
        for future, answer in self._answers(asked):
            if isinstance(answer, BaseException):
                why = f"{answer}; the scheduler and every worker need this version of vkbench"
                if asked[future] == workers:
                    raise UsageError(f"no Dask worker can list its devices: {why}")
                log.warning("The Dask worker %s is left out: %s.", asked[future][0], why)
                continue
            seen += [
                replace(each, routes=dict.fromkeys(asked[future], each.routes.get(HERE, ())))
                for each in answer
            ]
        return _merged(seen)

    def run(self, jobs: Sequence[Job], progress: FleetProgress) -> Ended:
        topic = f"vkbench-{uuid.uuid4().hex}"  # names both the progress and the order to stop
        self._client.subscribe_topic(topic, lambda event: progress(*event[1]))
        running = {
            self._submit(_run, job, _read(job.folder), topic, on=[*job.member.routes]): job
            for job in jobs
        }
        try:
            workers = {future: [*job.member.routes] for future, job in running.items()}
            for future, answer in self._answers(workers):
                job = running.pop(future)
                yield job, _received(job, answer)
        finally:
            if running and self._client.status == "running":
                distributed.Event(topic, self._client).set()
                deadline = time.monotonic() + STOP_SECONDS
                while time.monotonic() < deadline and not all(each.done() for each in running):
                    time.sleep(POLL_SECONDS)
                for future in (each for each in running if each.status == "finished"):
                    _received(running[future], future.result())

    def _submit(self, task: Any, *arguments: Any, on: Sequence[str]) -> Any:
        return self._client.submit(_checked, _build(), task, *arguments, workers=on, pure=False)

    def _answers(self, workers: Mapping[Any, Sequence[str]]) -> Iterator[tuple[Any, Any]]:
        """Each result or error as it comes. Dask would wait for ever on a worker that is gone."""
        waiting = list(workers)
        while waiting:
            time.sleep(POLL_SECONDS)
            alive = self._alive()
            for future in waiting.copy():
                if (answer := _answer(future, alive.isdisjoint(workers[future]))) is not None:
                    waiting.remove(future)
                    future.release()  # or Dask would run it again, should its worker die
                    yield future, answer

    def _alive(self) -> set[str]:
        with contextlib.suppress(OSError, CancelledError):
            if self._client.status == "running":
                return set(self._client.nthreads())
        raise VkbenchError(f"the Dask scheduler at {self._address} was lost; start it again")


def _answer(future: Any, is_orphan: bool) -> Any:
    """None while there is still hope of one."""
    if future.done():
        try:
            return future.result(timeout=FETCH_SECONDS)
        except (Exception, CancelledError) as error:  # whatever a worker raised
            return error
    if is_orphan:
        future.cancel()
        return VkbenchError("its Dask worker was lost; start one that reaches it")
    return None


def _merged(seen: Sequence[Member]) -> list[Member]:
    """Workers on one machine see the same devices, and two machines may share a serial."""
    reached = {each.place for each in seen if each.device}
    merged: dict[tuple[str, str], Member] = {}
    for each in seen:
        if each.device or each.place not in reached:
            first = merged.setdefault((each.name, each.gpu), each)
            merged[each.name, each.gpu] = replace(first, routes={**first.routes, **each.routes})
    names = [name for name, _ in merged]
    return [
        replace(each, name=f"{name}/{gpu[:6]}") if names.count(name) > 1 else each
        for (name, gpu), each in sorted(merged.items())
    ]


def _received(job: Job, answer: BaseException | tuple[Outcome, Files]) -> Outcome:
    if isinstance(answer, BaseException):
        return Outcome(1, str(answer) if isinstance(answer, VkbenchError) else repr(answer))
    outcome, files = answer
    _write(job.folder, files)
    return outcome


def _read(folder: Path) -> Files:
    paths = (each for each in folder.rglob("*") if each.is_file())
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in paths}


def _write(folder: Path, files: Files) -> None:
    # A run's record comes after its tables and its page last, as when it is measured here.
    for name in sorted(files, key=lambda name: (name.endswith(".html"), name.endswith(".json"))):
        require_writable((folder / name).parent)
        write_atomically(folder / name, files[name])


def _build() -> tuple[str, Mapping[str, str]]:
    return VERSION, dict(shader_hashes())


def _checked(build: object, task: Any, *arguments: Any) -> Any:
    """Runs on a worker, as all below."""
    if build != _build():
        raise UsageError(f"it has another build of vkbench, {VERSION}")
    distributed.secede()  # it only waits for other programs, so it takes none of Dask's threads
    return task(*arguments)


def _run(job: Job, earlier: Files, topic: str) -> tuple[Outcome, Files]:
    worker, stop = distributed.get_worker(), distributed.Event(topic, distributed.get_client())
    for name, digest in job.inputs.items():
        if file_hash(job.directory / name) != digest:
            where = f"{job.directory / name} is missing or differs on the worker {worker.address}"
            return Outcome(1, f"{where}; put it on a shared disk, or copy it there"), {}

    def progress(label: str, done: float) -> None:
        worker.log_event(topic, (job.member.name, label, done))

    # The lock also holds against other fleets on this cluster, and a dead worker's expires.
    with (
        distributed.Lock(f"vkbench-{job.member.gpu}"),
        tempfile.TemporaryDirectory(dir=worker.local_directory) as scratch,
    ):
        if stop.is_set():
            return Outcome(1, "it was not started"), {}
        _write(Path(scratch), earlier)
        outcome = run_job(job, worker.address, Path(scratch), progress, stop.is_set)
        return outcome, _moved(_read(Path(scratch)), scratch, job.folder)


def _moved(files: Files, scratch: str, folder: Path) -> Files:
    """The log and a profile's record name their own folder."""
    old, new = (json.dumps(str(each))[1:-1].encode() for each in (scratch, folder))
    return {
        name: data.replace(old, new) if name.endswith((".json", ".log")) else data
        for name, data in files.items()
    }
