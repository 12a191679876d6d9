"""Measures what a fleet's folder still lacks, and records each device as it ends."""

import contextlib
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from vkbench.files import require_writable
from vkbench.fleets.jobs import LOG, FleetProgress, Outcome, Pool
from vkbench.fleets.members import Member
from vkbench.fleets.reading import result_files
from vkbench.fleets.record import JOBS, Record, folder_name, read_record, with_members
from vkbench.fleets.running import Running
from vkbench.fleets.saved import rows_of_fleet
from vkbench.fleets.threads import ThreadPool
from vkbench.formats.folders import PAGE, NewFolder, OutputFolder, open_folder
from vkbench.model.errors import UsageError, advising
from vkbench.model.notices import log
from vkbench.model.shell import quoted
from vkbench.model.views import counted
from vkbench.reporting.fleet.model import Fleet
from vkbench.reporting.fleet.writing import claim_summary, write_summary

_WAYS_OUT = "give --fresh to measure every device again, or choose another --out"


def measure_fleet(
    asked: Record,
    out: Path | str | None,
    fresh: bool,
    scheduler: str | None,
    at_once: int | None,
    progress: FleetProgress,
) -> Fleet:
    wanted = NewFolder(f"fleet-{asked.words[0]}") if out is None else out
    with open_folder(wanted) as folder, _open_pool(scheduler, at_once) as pool:
        claim_summary(folder)
        folder.expect([JOBS], lambda _: True)  # one that is not ours is refused as it is read
        earlier = read_record(folder.path) if (folder.path / JOBS).exists() else None
        if earlier and not fresh:
            _require_same_work(earlier, asked, folder.path)
        found = pool.find(asked.reach)
        known = earlier.members if earlier and not fresh else {}
        if not any((folder.path / folder_name(name)).is_dir() for name in known):
            _require_any(found)
        _claim_members(found, earlier, folder.path, fresh)
        carried = replace(asked, members=earlier.members if earlier else {})
        running = Running(with_members(carried, found, folder.path), folder, pool, progress)
        with advising(f"To go on, run `{resume_command(folder.path, scheduler)}`"):
            _run_jobs(running, found, folder.path)
        record = running.record
        _refuse_bad_input(record, running.outcomes, folder)
        return write_summary(rows_of_fleet(record, folder.path), folder, record.command_line)


def resume_command(folder: Path | str, scheduler: str | None) -> str:
    through = f" --scheduler {quoted(scheduler)}" if scheduler else ""
    return f"vkbench fleet --resume --out {quoted(folder)}{through}"


def _open_pool(
    scheduler: str | None, at_once: int | None
) -> contextlib.AbstractContextManager[Pool]:
    if scheduler is None:
        return contextlib.nullcontext(ThreadPool(at_once))
    if not find_spec("distributed"):
        raise UsageError("--scheduler needs Dask; run `pip install 'dask[distributed]'`")
    from vkbench.fleets.cluster import open_cluster

    return open_cluster(scheduler)


def _require_same_work(earlier: Record, asked: Record, folder: Path) -> None:
    if not any(result_files(folder / folder_name(name)) for name in earlier.members):
        return
    if (earlier.words, earlier.split) != (asked.words, asked.split):
        command = earlier.command_line + " --split" * earlier.split
        raise UsageError(
            f"{folder} holds a fleet of `{command}`; leave the command out and give --resume, "
            + _WAYS_OUT
        )
    for name, digest in earlier.inputs.items():
        if asked.inputs.get(name) != digest:
            raise UsageError(f"{name} has changed since the fleet in {folder} began; {_WAYS_OUT}")


def _require_any(found: Sequence[Member]) -> None:
    if not found:
        raise UsageError(
            "found no device; attach phones, list hosts with --ssh or --hosts, or give --local for "
            "this machine's GPUs"
        )
    if not any(each.device for each in found):
        raise UsageError("; ".join(f"{each.name}: {each.fault}" for each in found[:3]))


def _claim_members(
    found: Sequence[Member], earlier: Record | None, folder: Path, fresh: bool
) -> None:
    """With --fresh, the earlier runs move aside, where none can pass for a new one."""
    known = earlier.members if earlier else {}
    for path in (folder / folder_name(each.name) for each in found if each.name not in known):
        if path.is_file() or any(path.glob("*")):
            raise UsageError(f"{path} belongs to no vkbench fleet; choose another --out")
    runs = [path for name in known if (path := folder / folder_name(name)).is_dir()]
    if fresh and runs:
        with open_folder(None, "earlier", folder) as aside:
            for path in runs:
                path.rename(aside.path / path.name)
        log.warning("%s already held runs, which are now in %s", folder, aside.path)


def _note_finished_runs(running: Running) -> None:
    """`arch` refuses to resume a run that ended just as its fleet was stopped."""
    for name, state in running.record.members.items():
        run = running.folder_of(name)
        if state.status != "done" and (run / PAGE).exists():
            from vkbench.api.resuming import is_finished  # pandas
            from vkbench.api.unfinished import saved_run

            if (saved := saved_run(run)) and is_finished(saved):
                running.note(name, status="done", reason=None)


def _run_jobs(running: Running, found: Sequence[Member], folder: Path) -> None:
    for name in running.record.members:
        require_writable(running.folder_of(name))
    _note_finished_runs(running)
    states, answered = running.record.members, [each for each in found if each.device]
    due = [each for each in answered if states[each.name].status == "waiting"]
    _announce(running.record, due, folder)
    running.show()
    if running.record.words[0] == "tune":
        from vkbench.fleets.tuning import tune_fleet

        tune_fleet(running, answered)
    else:
        running.run([running.job(each) for each in due])


def _announce(record: Record, due: Sequence[Member], folder: Path) -> None:
    if done := sum(each.status == "done" for each in record.members.values()):
        log.info("Keeping %s in %s.", counted(done, "finished run"), folder)
    if due:
        log.info("Measuring %s into %s", counted(len(due), "device"), folder)
    for gpu, count in Counter(each.gpu for each in due).items():
        if count > 1:
            names = ", ".join(each.name for each in due if each.gpu == gpu)
            log.warning("%s may be one GPU, so they take turns.", names)


def _refuse_bad_input(record: Record, outcomes: Sequence[Outcome], folder: OutputFolder) -> None:
    """A mistake that every device met alike is the command's, and leaves no fleet behind."""
    runs = [folder.path / folder_name(name) for name in record.members]
    is_common = len({*outcomes}) == 1 and outcomes[0].is_bad_input
    if is_common and all(each.name == LOG for run in runs for each in run.iterdir()):
        for run in runs:
            shutil.rmtree(run)
        folder.remove([JOBS])
        raise UsageError(outcomes[0].reason)
