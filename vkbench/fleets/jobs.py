"""One command on one device, in a process of its own, so that whatever ends it ends only it."""

import contextlib
import json
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from vkbench.device.environment import child_environment
from vkbench.fleets.members import Member, Reach
from vkbench.model.errors import UsageError
from vkbench.model.progress import Progress

LOG = "vkbench.log"
STOP_SECONDS = 15.0  # to save what it has and let go of the device
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from vkbench.cli.supervised import main; sys.exit(main(sys.argv[2:]))"
)
_PROGRESS = re.compile(r" *(\d+)% (.*)")
# The job's own advice names its folder, and a fleet is resumed as a whole.
_OWN_ADVICE = re.compile(r"\.? To resume, repeat the command.*")

# Called with a member's name, what it is doing, and the fraction that is done.
FleetProgress = Callable[[str, str, float], None]


@dataclass(frozen=True)
class Job:
    member: Member
    words: tuple[str, ...]  # a command line, without the device and --out
    folder: Path
    directory: Path  # that the words' paths are relative to
    inputs: Mapping[str, str]  # the files among the words, with their hashes
    own_files: Mapping[str, str] = field(default_factory=dict)  # in its folder, by their flags


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    reason: str | None = None

    @property
    def is_bad_input(self) -> bool:
        return self.exit_code == UsageError.exit_code


Ended = Generator[tuple[Job, Outcome], None, None]


class Pool(Protocol):
    """Where jobs start: this machine, or a Dask cluster."""

    def find(self, reach: Reach) -> list[Member]: ...

    def run(self, jobs: Sequence[Job], progress: FleetProgress) -> Ended:
        """Each job as it ends, with one at a time on a GPU. Closing it stops the rest."""


def run_job(
    job: Job, route: str, folder: Path, progress: Progress, is_stopped: Callable[[], bool]
) -> Outcome:
    """All that the command says is added to the log in `folder`."""
    files = (f"{flag}={folder / name}" for flag, name in job.own_files.items())
    flags = (*job.member.routes[route], f"--out={folder}", *files)
    path = json.dumps([str(Path(each).absolute()) for each in sys.path if isinstance(each, str)])
    said: list[str] = []
    progress("starting", 0.0)
    with (
        (folder / LOG).open("a", encoding="utf-8", buffering=1) as log,
        subprocess.Popen(
            [sys.executable, "-P", "-c", _START, path, job.words[0], *flags, *job.words[1:]],
            cwd=job.directory if job.directory.is_dir() else folder,  # as on a Dask worker
            stdin=subprocess.PIPE,  # the job ends when this closes, even if we are killed
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=child_environment(),
            start_new_session=True,  # else Ctrl-C would reach it twice
        ) as process,
    ):
        assert process.stdout
        threading.Thread(target=_watch, args=(process, is_stopped), daemon=True).start()
        for line in process.stdout:
            if shown := _PROGRESS.fullmatch(line.rstrip()):
                progress(shown[2], int(shown[1]) / 100)
            else:
                log.write(line)
                said.append(line.strip())
        code = process.wait()
    return Outcome(code, _reason(code, said) if code else None)


def _watch(process: subprocess.Popen[str], is_stopped: Callable[[], bool]) -> None:
    while not _ends_within(process, 0.5):
        if is_stopped():
            assert process.stdin
            process.stdin.close()
            if not _ends_within(process, STOP_SECONDS):
                process.kill()


def _ends_within(process: subprocess.Popen[str], seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _reason(code: int, said: Sequence[str]) -> str:
    errors = [line.removeprefix("vkbench: ") for line in said if line.startswith("vkbench: ")]
    failures = [line[9:] for line in said if re.match(r"warning: \w+ failed: ", line)]
    if complaints := errors[-1:] or failures:
        return _OWN_ADVICE.sub("", "; ".join(complaints))
    how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
    return f"it {how}; {LOG} in its folder has what it said"
