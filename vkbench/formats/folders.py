"""Folders that one run has to itself. Light to import, so that measuring can start at once."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import IO

from vkbench.files import remove_unfinished, require_writable
from vkbench.model.errors import UsageError

RUNS = Path("runs")
_LOCK = ".vkbench-lock"
_MAX_NAME_LENGTH = 60


def new_folder(name: str, parent: Path = RUNS) -> Path:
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
def hold(path: Path) -> Iterator[None]:
    """Hold the folder against other runs. The system drops the lock when this process dies."""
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
