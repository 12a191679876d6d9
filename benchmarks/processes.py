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
    process_bytes: list[int]  # resident in each when their sum was highest; none without /proc
    fault: str | None


def run_timed(
    command: Sequence[object], env: Mapping[str, str] | None = None, deadline: float | None = None
) -> Finished:
    """At `deadline`, by `time.perf_counter`, the command is asked to end: `TimeoutExpired`."""
    over, resident, began = threading.Event(), [list[int]()], time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:

        def watch() -> None:
            while not over.wait(POLL_SECONDS):
                resident.append(_resident_bytes(process.pid))

        threading.Thread(target=watch, daemon=True).start()
        try:
            timeout = None if deadline is None else deadline - began
            stderr = process.communicate(timeout=timeout)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            process.terminate()  # on which vkbench ends its workers
            process.communicate()
            raise
        finally:
            over.set()
    seconds, said = time.perf_counter() - began, (stderr.strip() or "no message").splitlines()[-1]
    fault = f"ended with status {process.returncode}: {said}" if process.returncode else None
    return Finished(seconds, max(resident, key=sum), fault)


def _resident_bytes(root: int) -> list[int]:
    parents, sizes_bytes = {}, {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # it has just ended
            pid, fields = int(path.name), (path / "stat").read_bytes().rpartition(b")")[2].split()
            parents[pid], sizes_bytes[pid] = int(fields[1]), int(fields[21]) * mmap.PAGESIZE
    family = [root]
    for pid in family:
        family.extend(child for child, parent in parents.items() if parent == pid)
    return [sizes_bytes[pid] for pid in family if sizes_bytes.get(pid)]
