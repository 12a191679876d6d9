"""Unpacks Debian's packages and backports into a cache, and leaves the system as it is.

apt runs on lists of its own, so this needs no root. It uses the system's mirror and keys.
"""

import fcntl
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from scripts.outputs import BuildError, run_tool

SUITE = "bookworm"
NEXT_SUITE = "trixie"  # whose backports follow Mesa's releases
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vkbench" / "vendors"


def why_unavailable() -> str | None:
    try:
        suite = platform.freedesktop_os_release().get("VERSION_CODENAME")
    except OSError:
        suite = None
    if suite == SUITE and platform.machine() == "x86_64":
        return None
    return "the vendors' compilers are Debian 12's packages for x86-64, and this is another system"


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """The folder of this name, which `make` fills once. An interrupted try leaves nothing."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                with tempfile.TemporaryDirectory(dir=CACHE) as drafts:
                    (draft := Path(drafts, name)).mkdir()
                    make(draft)
                    draft.replace(folder)
    return folder


def backports(suite: str = SUITE) -> str:
    return f"{suite}-backports"


def unpack(
    folder: Path, architecture: str, packages: Sequence[str], *, alone: bool, suite: str = SUITE
) -> None:
    """`alone` leaves out what they depend on. A name may end in /SUITE."""
    with _apt(architecture, suite=suite) as (apt, downloads):
        if alone:
            run_tool([*apt, "download", *packages], downloads)
        else:
            options = ["--download-only", "--no-install-recommends", "--target-release"]
            run_tool([*apt, "install", *options, backports(suite), *packages])
        for package in downloads.glob("*.deb"):
            run_tool(["dpkg-deb", "--extract", package, folder])
    if not (folder / "lib").exists():  # after Debian 12, packages take this link for granted
        (folder / "lib").symlink_to("usr/lib")


def unpack_source(folder: Path, package: str, members: Sequence[str]) -> None:
    """These folders of a backport's upstream source."""
    with _apt("amd64", "deb-src") as (apt, downloads):
        options = ["--download-only", "--tar-only"]
        run_tool([*apt, "source", *options, f"{package}/{backports()}"], downloads)
        (archive,) = downloads.glob("*.orig.tar.?z")
        patterns = ["--wildcards", "--no-wildcards-match-slash", *(f"*/{it}" for it in members)]
        run_tool(["tar", "-xf", archive, "--strip-components=1", *patterns], folder)


def mirror_in(uris: str) -> str:
    """From what `apt-get update --print-uris` prints."""
    found = re.findall(rf"^'(\S+)/dists/{SUITE}(-updates)?/InRelease'", uris, re.MULTILINE)
    if not found:
        raise BuildError(f"apt's sources name no mirror of Debian {SUITE}")
    # Other vendors' repositories may have a suite of Debian's name, but not its updates.
    return str(max(found, key=lambda each: each[1])[0])


@contextmanager
def _apt(
    architecture: str, kind: str = "deb", suite: str = SUITE
) -> Iterator[tuple[list[str], Path]]:
    """An apt-get that takes nothing to be installed, and the folder of its downloads."""
    if shutil.which("apt-get") is None:
        raise BuildError("apt-get is missing")
    listed = ["apt-get", "update", "--print-uris"]
    mirror = mirror_in(subprocess.run(listed, capture_output=True, text=True, check=False).stdout)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        state = Path(name)
        for folder in ("lists", "archives"):
            (state / folder / "partial").mkdir(parents=True)
        (state / "status").touch()
        lines = (f"{kind} {mirror} {each} main\n" for each in (suite, backports(suite)))
        (state / "sources.list").write_text("".join(lines))
        options = {
            "Dir::State::Lists": state / "lists",
            "Dir::State::status": state / "status",
            "Dir::State::extended_states": state / "extended_states",
            "Dir::Cache": state,
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "APT::Architecture": architecture,
            "APT::Architectures::": architecture,
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Debug::NoLocking": "true",
        }
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
        run_tool([*apt, "update", "--error-on=any"])
        yield apt, state / "archives"
