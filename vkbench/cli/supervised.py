"""A command as one job of a fleet, which reads what it prints and holds its input open."""

import io
import os
import signal
import sys
import threading
from collections.abc import Sequence

from vkbench.cli import display
from vkbench.cli.main import main as run_command

PROGRESS_SECONDS = 0.5


def main(words: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8")
    display.LOG_EVERY_SECONDS = PROGRESS_SECONDS
    # On Windows, a read that waits on the standard input blocks whatever else touches it.
    held = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_the_fleet, args=(held,), daemon=True).start()
    return run_command(words)


def _end_with_the_fleet(held: int) -> None:
    """Else a killed fleet would leave a job on the GPU, beside the one that resumes it."""
    os.read(held, 1)
    os.kill(os.getpid(), signal.SIGTERM)
