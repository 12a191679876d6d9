"""The guard of every output folder. Light to import, so that measuring can start at once."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import IO

from vkbench.files import remove_unfinished, require_writable, write_atomically
from vkbench.model.errors import UsageError
from vkbench.model.notices import log

RUNS = Path("runs")
REPORT, PAGE = "report.json", "report.html"
_LOCK = ".vkbench-lock"
_MAX_NAME_LENGTH = 60


class NewFolder(str):
    """A subject, as the `out` of a function that writes nothing where `out` is None."""


class OutputFolder:
    """Made by `open_folder`. A foreign file is never written over or removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._names: set[str] = set()
        self._foreign: list[str] = []
        self._earlier: list[Path] = []

    def expect(self, names: Iterable[str], is_ours: Callable[[Path], bool]) -> None:
        """State the files and subfolders to write. `is_ours` judges those that are there."""
        for name in names:
            self._names.add(name)
            if os.path.lexists(self.path / name) and not is_ours(self.path / name):
                self._foreign.append(name)
            elif (self.path / name).is_dir():
                remove_unfinished(self.path / name)

    def refuse_foreign(self, owner: str, among: Container[str] | None = None) -> None:
        for name in self._foreign:
            if among is None or name in among:
                raise UsageError(
                    f"{self.path / name} belongs to no vkbench {owner} and would be overwritten; "
                    "choose another --out"
                )

    def move_foreign_aside(self) -> None:
        """Takes effect at the next write, when there is something to take their place."""
        self._earlier, self._foreign = [self.path / name for name in self._foreign], []
        for each in self._earlier:
            if each.is_dir():
                raise UsageError(f"cannot write {each}: it is a folder; choose another --out")

    def write(self, files: Mapping[str, bytes | str]) -> None:
        """Each atomically, in this order. One whose name a foreign file holds is left out."""
        if earlier := self._earlier:
            self._earlier = []
            aside = _new_folder("earlier", self.path)
            for each in earlier:
                each.rename(aside / each.name)
            log.warning("%s already held results, which are now in %s", self.path, aside)
        for name in filter(self._may_change, files):
            write_atomically(self.path / name, files[name])

    def remove(self, names: Iterable[str]) -> None:
        for name in filter(self._may_change, names):
            (self.path / name).unlink(missing_ok=True)

    def remove_figures(self, page: str, subfolder: str, also: Iterable[str] = ()) -> None:
        """Only those that our page shows: a user's own may lie among them."""
        if self._may_change(page) and (self.path / page).is_file():
            text = (self.path / page).read_text("utf-8", "replace")
            shown = re.findall(r'id="plot-([\w-]+)"', text)
            self.remove(f"{subfolder}/{name}.svg" for name in (*shown, *also))

    def _may_change(self, name: str) -> bool:
        top = name.partition("/")[0]
        if top not in self._names:
            raise ValueError(f"{name} is not among the files expected in {self.path}")
        return top not in self._foreign


@contextlib.contextmanager
def open_folder(
    out: Path | str | None, subject: str = "", parent: Path = RUNS
) -> Iterator[OutputFolder]:
    """Make or take `out`, prove it writable, and hold it against other commands.

    Without `out`, a new folder named after the subject, which is removed if it stays empty.
    """
    wanted = NewFolder(subject) if out is None else out
    path = _new_folder(wanted, parent) if isinstance(wanted, NewFolder) else Path(wanted)
    try:
        with _hold(path):
            yield OutputFolder(path)
    finally:
        if isinstance(wanted, NewFolder):
            with contextlib.suppress(OSError):
                path.rmdir()


def _new_folder(name: str, parent: Path) -> Path:
    """`<parent>/<name>-<time>`, which no other run can have taken."""
    require_writable(parent)
    slug = "-".join(re.findall(r"[^\W_]+", name))[:_MAX_NAME_LENGTH].strip("-") or "device"
    stem = f"{slug}-{datetime.now():%Y%m%d-%H%M%S}"
    for number in count(1):
        with contextlib.suppress(FileExistsError):
            path = parent / (stem if number == 1 else f"{stem}-{number}")
            path.mkdir()
            break
    return path


@contextlib.contextmanager
def _hold(path: Path) -> Iterator[None]:
    """The system drops the lock when this process dies."""
    require_writable(path)
    with (path / _LOCK).open("ab") as lock:
        try:
            _lock(lock)
            # The holder before us may have removed the file between our open and our lock.
            held = os.path.samestat(os.fstat(lock.fileno()), (path / _LOCK).stat())
        except (BlockingIOError, PermissionError, FileNotFoundError):
            held = False
        if not held:
            raise UsageError(f"another vkbench is writing to {path}; wait, or choose another --out")
        try:
            remove_unfinished(path)
            yield
        finally:
            with contextlib.suppress(OSError):
                (path / _LOCK).unlink()


def _lock(stream: IO[bytes]) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
