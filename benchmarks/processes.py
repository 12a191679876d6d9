"""A command's time from start to exit, and the host memory of all its processes together."""

import contextlib
import mmap
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_bytes: int  # resident, with shared pages counted in each process; 0 without /proc
    fault: str | None


def run_timed(command: Sequence[object], env: Mapping[str, str] | None = None) -> Finished:
    over, resident, began = threading.Event(), [0], time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:

        def watch() -> None:
            while not over.wait(POLL_SECONDS):
                resident.append(_resident_bytes(process.pid))

        threading.Thread(target=watch, daemon=True).start()
        try:
            stderr = process.communicate()[1].decode(errors="replace")
        finally:
            over.set()
    seconds, said = time.perf_counter() - began, (stderr.strip() or "no message").splitlines()[-1]
    fault = f"ended with status {process.returncode}: {said}" if process.returncode else None
    return Finished(seconds, max(resident), fault)


def _resident_bytes(root: int) -> int:
    parents, sizes_bytes = {}, {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # it has just ended
            pid, fields = int(path.name), (path / "stat").read_bytes().rpartition(b")")[2].split()
            parents[pid], sizes_bytes[pid] = int(fields[1]), int(fields[21]) * mmap.PAGESIZE
    family = [root]
    for pid in family:
        family.extend(child for child, parent in parents.items() if parent == pid)
    return sum(sizes_bytes.get(pid, 0) for pid in family)
