"""`vkbench.fleet`: one command on every device in reach, or a summary of saved runs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vkbench.api.fleet_run import measure_fleet
from vkbench.device.transports.ssh import SshShell
from vkbench.files import read_exported_text
from vkbench.fleets.jobs import FleetProgress
from vkbench.fleets.members import Reach
from vkbench.fleets.record import (
    COMMANDS,
    JOBS,
    Record,
    input_hashes,
    read_record,
    unfinished_folders,
)
from vkbench.fleets.saved import summarise_saved
from vkbench.formats.folders import RUNS
from vkbench.model.errors import UsageError
from vkbench.model.notices import log
from vkbench.model.units import MIB
from vkbench.reporting.fleet.model import Fleet

# Flags of a single run that make no sense for many, and what to do instead.
_NOT_FOR_A_FLEET = {
    "trace": "every device would write the same file; trace one device on its own",
    "clear": "give it to `vkbench arch` with one device's folder as --out",
    "list": "use `vkbench arch --list`",
    "part": "--split shares a search out among identical GPUs",
    "target": "name the devices with ssh, android, local and device",
}


def fleet(
    *words: Path | str,
    ssh: Sequence[str] | str = (),
    hosts: Path | str | None = None,
    android: Sequence[str] | str | bool = True,
    local: bool | None = None,
    device: int | str | None = None,
    scheduler: str | None = None,
    split: bool | None = None,
    jobs: int | None = None,
    out: Path | str | None = None,
    resume: bool = False,
    fresh: bool = False,
    progress: FleetProgress | None = None,
    **flags: Any,
) -> Fleet:
    """Run a command on many devices at once, and write one page and one CSV for them all.

    `words` are the command and its operands, as in `fleet("arch", "Gflops", quick=True)`, and
    other keywords are its flags. `fleet("report", folder)` summarises saved runs. The named
    arguments are the flags of `vkbench fleet`. A device that fails raises nothing: its row says so.
    """
    line = (*map(str, words), *(word for each in flags.items() for word in _spelt(*each)))
    serials = () if isinstance(android, bool) else _listed(android)
    wanted = None if device is None else str(device)
    reach = Reach(_hosts(ssh, hosts), serials, android is True, bool(local), wanted)
    names_devices = reach != Reach(all_phones=True) or local is not None
    if line[:1] == ("report",):
        if names_devices or scheduler or split or jobs or resume or fresh or flags:
            raise UsageError("fleet report reads saved runs: give no flag but --out or --json")
        return summarise_saved([Path(each) for each in line[1:]], out)
    _require_sound(line, jobs, scheduler, resume, fresh)
    if local is None:
        reach = replace(reach, local=scheduler is not None)
    if split and line[:1] not in ((), ("tune",)):
        raise UsageError("--split shares out a search, so it goes with `fleet tune`")
    shares = line[:1] == ("tune",) and (scheduler is not None if split is None else split)
    record = Record(line, str(Path.cwd()), reach, split=shares)
    if resume and (found := _to_resume(line, out)):
        out, saved = found
        if saved.used_dask and not scheduler:
            raise UsageError(f"the fleet in {out} ran through Dask; give --scheduler again")
        record = replace(
            record if line else saved, reach=reach if names_devices else saved.reach, members={}
        )
    inputs = input_hashes(record.words, Path(record.directory))
    record = replace(record, inputs=inputs, used_dask=scheduler is not None)
    return measure_fleet(record, out, fresh, scheduler, jobs, progress or (lambda *_: None))


def _spelt(name: str, value: Any) -> list[str]:
    flag = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [] if value is None else [f"--{flag}" if value else f"--no-{flag}"]
    if isinstance(value, Mapping):
        value = [f"{key}={','.join(_listed(each))}" for key, each in value.items()]
    return [f"--{flag}={each}" for each in _listed(value)]


def _listed(value: Any) -> tuple[str, ...]:
    if isinstance(value, list | tuple | range):
        return tuple(word for each in value for word in _listed(each))
    if not isinstance(value, str | int | float | os.PathLike):
        kind = type(value).__name__
        raise UsageError(f"a fleet takes words, numbers and paths; save the {kind} to a file")
    return (str(value),)


def _hosts(named: Sequence[str] | str, file: Path | str | None) -> tuple[str, ...]:
    hosts = list(_listed(named))
    for host in hosts:
        SshShell(host)
    lines = [] if file is None else read_exported_text(file, MIB).splitlines()
    for number, line in enumerate(lines, 1):
        if host := line.partition("#")[0].strip():
            try:
                hosts.append(SshShell(host).place)
            except UsageError as error:
                raise UsageError(f"{file}, line {number}: {error}") from None
    if file is not None and len(hosts) == len(_listed(named)):
        raise UsageError(f"{file} lists no host; write one on each line")
    return tuple(dict.fromkeys(hosts))


def _require_sound(
    line: Sequence[str], jobs: int | None, scheduler: str | None, resume: bool, fresh: bool
) -> None:
    if resume and fresh:
        raise UsageError("--resume goes on with a fleet, and --fresh measures it again")
    if (line or not resume) and (not line or line[0] not in COMMANDS):
        given = f", not {line[0]!r}" if line else ""
        raise UsageError(f"fleet takes {', '.join(COMMANDS)} or report{given}")
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs takes 1 or more, not {jobs}")
    if jobs and scheduler:
        raise UsageError("--jobs limits this machine; with --scheduler, the workers set the pace")
    for word in line:
        name = word.partition("=")[0].removeprefix("--")
        if word.startswith("--") and name in _NOT_FOR_A_FLEET:
            raise UsageError(f"a fleet takes no --{name}: {_NOT_FOR_A_FLEET[name]}")


def _to_resume(line: tuple[str, ...], out: Path | str | None) -> tuple[Path, Record] | None:
    """None where there is nothing to resume, but a command to begin."""
    if out is not None and Path(out, JOBS).exists():
        return Path(out), read_record(Path(out))
    for folder, saved in unfinished_folders() if out is None else ():
        if line in ((), saved.words):
            return folder, saved
    nothing = f"{RUNS}/ holds no unfinished fleet" if out is None else f"{out} holds no fleet"
    if not line:
        raise UsageError(f"{nothing}; name its folder with --out, or begin one with a command")
    log.info("%s of this command, so a new one begins.", nothing)
    return None
