"""`python -m scripts.drivers [DRIVER...]` runs `vkbench arch --all` on software Vulkan drivers.

A CPU has no chip to check the findings against, but it has limits that no figure may pass.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from scripts.outputs import SCRATCH, BuildError, run_tool
from scripts.vendors.debian import CACHE
from vkbench.formats.loading import load_report
from vkbench.model.findings import Report

_MOST_GHZ = 6.0
# For one core and cycle: two 512-bit FMAs of fp16, and two 512-bit loads.
_MOST_IN_A_CYCLE = {"GFLOP/s": 128, "GOP/s": 256, "GB/s": 128}
# These drivers emulate matrices with plain arithmetic, of which narrow types are this much faster.
_MOST_MATRIX_GAIN = 4


def _only_match(folder: Path, pattern: str, remedy: str) -> Path:
    if found := sorted(folder.glob(pattern)):
        return found[0]
    raise BuildError(f"{folder} has no {pattern}; {remedy}")


def _lavapipe() -> Path:
    return _only_match(Path("/usr/share/vulkan/icd.d"), "lvp_icd*.json", "install Mesa's drivers")


def _swiftshader() -> Path:
    remedy = "install Debian's chromium"
    return _only_match(Path("/usr/lib/chromium"), "vk_swiftshader_icd.json", remedy)


def _new_lavapipe() -> Path:
    # Installed in place, since its manifest names the library by its whole path.
    prefix, pattern = CACHE / "mesa-lavapipe", "share/vulkan/icd.d/lvp_icd*.json"
    if not any(prefix.glob(pattern)) and shutil.which("micromamba"):
        run_tool(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "mesa-lavapipe"])
    return _only_match(prefix, pattern, "it comes from conda-forge, so put micromamba on PATH")


DRIVERS: dict[str, Callable[[], Path]] = {
    "lavapipe": _lavapipe,
    "swiftshader": _swiftshader,
    "lavapipe-new": _new_lavapipe,
}


def faults(report: Report, cores: int) -> Iterator[str]:
    """Failed aspects, and figures that are stated without doubt but cannot be."""
    yield from (
        f"{name} failed: {it.reason}"
        for name, it in report.aspects.items()
        if it.status == "failed"
    )
    limits = {unit: most * _MOST_GHZ * cores for unit, most in _MOST_IN_A_CYCLE.items()}
    fp32 = report.finding("Gflops", "fp32_gflops")
    for aspect, result in report.aspects.items():
        for name, found in result.findings.items():
            limit = cores if name == "cores" else limits.get(found.unit)
            if limit and aspect == "Matrix" and fp32 and fp32.high:
                limit = min(limit, _MOST_MATRIX_GAIN * fp32.high)
            if limit and not found.is_in_doubt and (found.low or 0) > limit:
                yield f"{aspect}.{name} is {found.value:g} {found.unit}, above {limit:g}"


def run_on(driver: str, arguments: Sequence[str], out: Path) -> list[str]:
    manifest = str(DRIVERS[driver]())
    env = os.environ | {"VK_DRIVER_FILES": manifest, "VK_ICD_FILENAMES": manifest}
    command = [sys.executable, "-m", "vkbench", "arch", *arguments, "--fresh", "--out", str(out)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        return [f"exit status {done.returncode}: {done.stderr.strip()}"]
    return list(faults(load_report(out), os.cpu_count() or 1))


def main(names: Sequence[str]) -> int | str:
    if unknown := [name for name in names if name not in DRIVERS]:
        return f"there is no driver {unknown[0]}; give some of {', '.join(DRIVERS)}"
    status = 0
    for name in names or DRIVERS:
        out = SCRATCH / "drivers" / name
        try:
            found = run_on(name, ["--all"], out)
        except BuildError as error:
            found = [str(error)]
        print(f"{name}: {'FAILED' if found else 'ok'}, in {out}", *found, sep="\n  ", flush=True)
        status |= bool(found)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
