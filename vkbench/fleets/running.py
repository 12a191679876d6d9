"""A fleet at work: sends jobs to its pool, and records each device as it ends."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vkbench.fleets.jobs import FleetProgress, Job, Outcome, Pool
from vkbench.fleets.members import Member
from vkbench.fleets.record import JOBS, Record, folder_name
from vkbench.formats.folders import OutputFolder


class Running:
    def __init__(
        self, record: Record, folder: OutputFolder, pool: Pool, progress: FleetProgress
    ) -> None:
        self.record, self._folder, self._pool, self._progress = record, folder, pool, progress
        self.outcomes: list[Outcome] = []
        folder.write({JOBS: record.to_text()})

    def folder_of(self, name: str) -> Path:
        return self._folder.path.absolute() / folder_name(name)

    def note(self, name: str, **changes: Any) -> None:
        state = replace(self.record.members[name], **changes)
        self.record = replace(self.record, members={**self.record.members, name: state})
        self._folder.write({JOBS: self.record.to_text()})
        self._show(name)

    def show(self) -> None:
        for name in self.record.members:
            self._show(name)

    def _show(self, name: str) -> None:
        status = self.record.members[name].status
        self._progress(name, status, float(status != "waiting"))

    def job(self, member: Member) -> Job:
        """Another fleet's folder after --arch means this device's run in it."""
        directory, words = Path(self.record.directory), list(self.record.words)
        for at, word in enumerate(words):
            is_run = word.startswith("--arch=") or words[at - 1] == "--arch"
            if is_run and (directory / word.removeprefix("--arch=") / JOBS).exists():
                words[at] = f"{word}/{folder_name(member.name)}"
        return Job(member, tuple(words), self.folder_of(member.name), directory, self.record.inputs)

    def run(
        self, jobs: Sequence[Job], settle: Callable[[Job, Outcome], None] | None = None
    ) -> None:
        with contextlib.closing(self._pool.run(jobs, self._progress)) as ended:
            for job, outcome in ended:
                self.outcomes.append(outcome)
                (settle or self.settle)(job, outcome)

    def settle(self, job: Job, outcome: Outcome) -> None:
        status = "failed" if outcome.reason else "done"
        self.note(job.member.name, status=status, reason=outcome.reason)
