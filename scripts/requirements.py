"""Installs what pyproject.toml lists, and vkbench itself, into the running environment.

`python -m scripts.requirements test` adds the tests' tools. What was installed before is skipped.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

from scripts.outputs import ROOT

_RECORD = Path(sys.prefix, "vkbench-requirements.txt")
_INSTALL = (sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")


def _requirements(*, for_tests: bool) -> set[str]:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project = settings["project"]
    return {
        *settings["build-system"]["requires"],
        "editables",  # hatchling's helper for installing a checkout
        *project["dependencies"],
        *(project["optional-dependencies"]["dev"] if for_tests else ()),
    }


def install(*, for_tests: bool) -> None:
    wanted = _requirements(for_tests=for_tests)
    done = set(_RECORD.read_text().splitlines()) if _RECORD.exists() else set()
    if wanted <= done:
        return
    print("Installing Python packages into .venv", flush=True)
    subprocess.run([*_INSTALL, *sorted(wanted)], check=True)
    subprocess.run([*_INSTALL, "--no-deps", "--no-build-isolation", "--editable", ROOT], check=True)
    _RECORD.write_text("\n".join(sorted(wanted | done)))


if __name__ == "__main__":
    try:
        install(for_tests=sys.argv[1:] == ["test"])
    except subprocess.CalledProcessError:
        sys.exit("pip could not install vkbench's requirements; its message is above.")
