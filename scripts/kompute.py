"""Builds Kompute's `kp`, which has no wheel, against the system's headers, and installs it.

With the argument `optional` a failure is only reported, and not tried again on the next run.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from scripts.outputs import ROOT, SCRATCH

REQUIREMENT = "kp==0.9.0"
BUILD_REQUIREMENTS = ("pybind11>=3", "setuptools", "wheel")
LOG = SCRATCH / "kp-build.log"
FAILED = SCRATCH / "kp-failed"
_PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
# Left alone, its build clones three repositories and turns the validation layer on for good.
_OPTIONS = {
    "KOMPUTE_OPT_USE_BUILT_IN_VULKAN_HEADER": "OFF",
    "KOMPUTE_OPT_USE_BUILT_IN_FMT": "OFF",
    "KOMPUTE_OPT_USE_BUILT_IN_PYBIND11": "OFF",
    "KOMPUTE_OPT_INSTALL": "OFF",
    "KOMPUTE_OPT_DISABLE_VULKAN_VERSION_CHECK": "ON",
    "KOMPUTE_OPT_DISABLE_VK_DEBUG_LAYERS": "ON",
}
# Its setup.py fails to pass the interpreter on, so CMake would take whichever it finds first.
# The module only wraps Vulkan calls, so light optimization costs nothing and builds sooner.
_CMAKE_SETTINGS = f"""
set(PYTHON_EXECUTABLE [==[{sys.executable}]==] CACHE FILEPATH "")
set(Python_EXECUTABLE [==[{sys.executable}]==] CACHE FILEPATH "")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG" CACHE STRING "")
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
"""


def _cache() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return (
        base / "vkbench" / f"{REQUIREMENT.replace('==', '-')}-{sysconfig.get_config_var('SOABI')}"
    )


def is_installed() -> bool:
    command = [sys.executable, "-c", "import kp"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def _pip(*arguments: str | Path, environment: dict[str, str] | None = None) -> bool:
    with LOG.open("a") as log:
        command = [*_PIP, *arguments]
        done = subprocess.run(command, env=environment, stdout=log, stderr=log, check=False)
    return done.returncode == 0


def _install_from(folder: Path) -> bool:
    # Without its dependencies: it declares numpy<2, but works with numpy 2 under pybind11 3.
    wheels = sorted(folder.glob("kp-*.whl"))
    return (
        bool(wheels)
        and _pip("install", "--no-deps", "--force-reinstall", wheels[0])
        and is_installed()
    )


def _build_into(folder: Path) -> bool:
    if not _pip("install", *BUILD_REQUIREMENTS):
        return False
    settings = folder / "settings.cmake"
    settings.write_text(_CMAKE_SETTINGS, encoding="utf-8")
    pybind11 = Path(sysconfig.get_path("purelib"), "pybind11", "share", "cmake", "pybind11")
    environment = os.environ | _OPTIONS
    environment |= {"pybind11_DIR": str(pybind11), "CMAKE_TOOLCHAIN_FILE": str(settings)}
    environment.pop("MAKEFLAGS", None)  # the options of our own make are not for its build
    options = ("--no-deps", "--no-build-isolation", "--no-cache-dir", "--wheel-dir", folder)
    return _pip("wheel", "--verbose", *options, REQUIREMENT, environment=environment)


def install() -> bool:
    """Returns whether `kp` can be imported afterwards. `LOG` says why not."""
    SCRATCH.mkdir(exist_ok=True)
    LOG.write_text("")
    cache = _cache()
    if _install_from(cache):
        return True
    print("Building Kompute; this takes a few minutes, once.", flush=True)
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        if not (_build_into(Path(folder)) and _install_from(Path(folder))):
            return False
        for wheel in Path(folder).glob("kp-*.whl"):
            wheel.replace(cache / wheel.name)
    return True


def main(*, optional: bool) -> int:
    if is_installed():
        return 0
    if not (optional and FAILED.exists()):
        if install():
            FAILED.unlink(missing_ok=True)
            return 0
        FAILED.touch()
    outcome = "vkbench goes on with its native engine" if optional else "the tests require it"
    problem = f"Kompute did not build ({LOG.relative_to(ROOT)} says why)"
    print(f"{problem}; {outcome}. `make kompute` tries again.", file=sys.stderr)
    return 0 if optional else 1


if __name__ == "__main__":
    sys.exit(main(optional=sys.argv[1:] == ["optional"]))
