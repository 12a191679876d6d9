"""Builds the first release from git's history. Run by itself, it prints where."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from vkbench.model.errors import UsageError

COMMIT = "e5b250d"
ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "first-release"


def is_built(checkout: Path) -> bool:
    return all(
        any((checkout / "vkbench/_built" / part).glob("*")) for part in ("shaders", "runners")
    )


def first_release() -> Path:
    """Only its package is kept, which is small enough to copy to a machine without git."""
    if is_built(FOLDER):
        return FOLDER
    source = FOLDER.with_name("first-release-source")
    for each in (source, FOLDER):
        shutil.rmtree(each, ignore_errors=True)
        each.mkdir(parents=True)
    env = {**os.environ, "PYTHONPATH": str(source)}
    try:
        archive = source / "source.zip"
        subprocess.run(["git", "archive", "-o", archive, COMMIT], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, source)
        for script in ("scripts.shaders", "scripts.runners"):
            command = [sys.executable, "-m", script]
            subprocess.run(command, cwd=source, env=env, stdout=sys.stderr, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise UsageError(
            f"cannot build {COMMIT} ({error}); give --release a built checkout"
        ) from error
    (source / "vkbench").rename(FOLDER / "vkbench")
    shutil.rmtree(source)
    return FOLDER


if __name__ == "__main__":
    print(first_release())
