"""Where build products go, and how they get there safely when two builds run at once."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILT = ROOT / "vkbench" / "_built"
SCRATCH = ROOT / "build"


class BuildError(Exception):
    """A tool failed. The message holds what it printed."""


def run_tool(
    command: Sequence[str | Path],
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> None:
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    if done.returncode:
        raise BuildError((done.stdout + done.stderr).decode(errors="replace").strip())


def is_current(output: Path, sources: Iterable[Path]) -> bool:
    try:
        return all(source.stat().st_mtime_ns <= output.stat().st_mtime_ns for source in sources)
    except FileNotFoundError:
        return False


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """Yields a path in a folder of its own, and moves what is written there onto `output`."""
    started_ns = time.time_ns()
    SCRATCH.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        draft = Path(folder) / output.name
        yield draft
        # Dated from the start, so that a source edited meanwhile still counts as newer.
        os.utime(draft, ns=(started_ns, started_ns))
        output.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(output)
