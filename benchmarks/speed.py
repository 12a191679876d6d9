"""Times this checkout's commands beside the first release's, back to back on one card."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from benchmarks.command import run_command
from benchmarks.first_release import ROOT, first_release, is_built
from benchmarks.processes import run_timed
from benchmarks.run import Results, read_peaks
from benchmarks.speed_table import DELAY_MS, Timed, judge
from vkbench.device.gpu import list_devices
from vkbench.kernels.source import load_shader
from vkbench.model.device import DeviceInfo, select_device
from vkbench.model.errors import UsageError
from vkbench.model.target import Target

ROWS = ("cold", "cached", "quick", "heatmap", "atomic", "profile", "report", "link")
RELEASE_LINK = "release-link"  # a minute and a half of the card, so only where it is asked for
# The first full run fills the shader cache, and is what `profile` and `report` read.
NEEDS = {"cached": "cold", "quick": "cold", "profile": "cold", "report": "cold", "link": "cached"}
IDLE_SECONDS = 2.5  # after which a GPU has dropped its clock
SAXPY = "-w 65536 --buffers 64MiB,64MiB --push 2.0 --flops 33.5e6 --bytes 201e6"
MAX_SECONDS = 86_400
USAGE = "it takes flags only, with a folder for --out; see --help"


@dataclass(frozen=True)
class Options:
    """Time this checkout's commands beside the first release's, and check them against targets.

    Args:
        out: The folder for the runs. The release's that are there already are not repeated.
        release: A built checkout of the first release. Without it, one is made from git's history.
        rows: Some of cold, cached, quick, heatmap, atomic, profile, report and link. With
            release-link, the release's time over a slow link is measured and not estimated.
        budget: Stop after this many seconds, and show the rows that are finished.
        released_only: Leave out the aspects that the first release lacks.
        shader: The saxpy to profile; give SPIR-V on a machine without glslang.
        device: An index from `vkbench devices`, or a part of one device's name.
    """

    out: str
    release: str | None = None
    rows: str | tuple[str, ...] = ROWS
    budget: float | None = None
    released_only: bool = False
    shader: str = str(ROOT / "examples" / "saxpy.comp")
    device: int | str | None = None


@dataclass(frozen=True)
class Side:
    """One version, with a shader cache of its own."""

    checkout: Path
    folder: Path
    deadline: float | None = None
    aspects: Sequence[str] = ("--all",)

    @property
    def env(self) -> dict[str, str]:
        cache = str(self.folder / "shader-cache")
        path = filter(None, (str(self.checkout), os.environ.get("PYTHONPATH")))
        return {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(path),
            "PYTHONDONTWRITEBYTECODE": "",  # an installed package has its bytecode
            "__GL_SHADER_DISK_CACHE_PATH": cache,
            "MESA_SHADER_CACHE_DIR": cache,
        }

    def prepare(self) -> None:
        """What only the first run after installing pays: bytecode, and Matplotlib's font list."""
        (self.folder / "shader-cache").mkdir(parents=True, exist_ok=True)
        run_timed([sys.executable, "-m", "compileall", "-q", self.checkout / "vkbench"], self.env)
        run_timed([sys.executable, "-c", "import fire, jinja2, seaborn"], self.env)


def _arguments(row: str, side: Side, device: DeviceInfo, shader: str) -> list[object]:
    on_device, out, full = ["-d", device.index], ["--out", side.folder / row], side.folder / "cold"
    match row:
        case "atomic":
            return ["atomic", "-w", 46, "-c", 8, "-p", 4, *on_device]
        case "heatmap":  # a CPU would take many minutes over the sweep that is sized for a GPU
            size = [] if device.is_software else ["-w", 46, "-i", 4096]
            return ["heatmap", *size, *on_device, *out]
        case "profile":
            return ["profile", shader, *SAXPY.split(), "--arch", full, *on_device, *out]
        case "report":
            return ["report", full, *out]
    return ["arch", *side.aspects, *["--quick"] * (row == "quick"), *on_device, *out]


def _time(row: str, side: Side, device: DeviceInfo, shader: str) -> Timed:
    out, count_file = side.folder / row, side.folder / f"{row}.requests"
    start: list[object] = ["-m", "vkbench"]
    if row in ("cached", "link"):
        start = [Path(__file__).with_name("link.py"), count_file, DELAY_MS * (row == "link")]
    command = [sys.executable, "-P", *start, *_arguments(row, side, device, shader)]
    if row == "cold":
        shutil.rmtree(side.folder / "shader-cache")
        (side.folder / "shader-cache").mkdir()
    if row in ("atomic", "heatmap", "profile"):
        run_timed(command, side.env, side.deadline)  # caches its shaders
    shutil.rmtree(out, ignore_errors=True)
    time.sleep(0 if row == "report" or device.is_software else IDLE_SECONDS)
    finished, results, seconds = run_timed(command, side.env, side.deadline), Results(), {}
    if (out / "report.json").exists() and row != "report":
        aspects = json.loads((out / "report.json").read_bytes())["aspects"]
        seconds = {name: each["seconds"] for name, each in aspects.items()}
        read_peaks(out, results)
    return Timed(
        **asdict(finished),
        requests=int(count_file.read_text()) if count_file.exists() else 0,
        aspect_seconds=seconds,
        peaks=results.runs[0] if results.runs else {},
        remarks=results.remarks,
    )


def _kept_or_timed(row: str, side: Side, device: DeviceInfo, shader: str) -> Timed:
    path = side.folder / f"{row}.json"
    if path.exists() and not (kept := Timed(**json.loads(path.read_bytes()))).fault:
        return kept
    timed = _time(row, side, device, shader)
    path.write_text(json.dumps(asdict(timed), indent=1))
    print(f"{side.folder.name}, {row}: {timed.seconds:.1f} s", file=sys.stderr)
    return timed


def _rows(given: object) -> list[str]:
    """With those that they need, in the order of running."""
    words = given if isinstance(given, tuple | list) else str(given).split(",")
    wanted = set(map(str, words))
    if unknown := sorted(wanted - {*ROWS, RELEASE_LINK}):
        raise UsageError(f"--rows takes some of {', '.join(ROWS)}, not {unknown[0]!r}")
    wanted |= {"link"} if RELEASE_LINK in wanted else set()
    for row in reversed(ROWS):
        wanted |= {NEEDS[row]} if row in wanted and row in NEEDS else set()
    return [row for row in (*ROWS, RELEASE_LINK) if row in wanted]


def _claim(folder: Path, device: DeviceInfo) -> None:
    """Times from another card or driver must not stand beside this one's."""
    mark, card = folder / "device.txt", f"{device.label}, {device.uuid}, {device.driver}"
    if not mark.exists() and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} holds other files; choose another --out")
    if mark.exists() and mark.read_text("utf-8") != card:
        raise UsageError(f"{folder} holds the runs of another card; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    mark.write_text(card, "utf-8")
    shutil.rmtree(folder / "now", ignore_errors=True)


def benchmark(options: Options) -> int:
    if not isinstance(options.out, str) or not isinstance(options.release, str | None):
        raise UsageError(USAGE)
    budget = options.budget
    if budget is not None and not (type(budget) in (int, float) and 0 < budget <= MAX_SECONDS):
        raise UsageError(f"--budget takes up to {MAX_SECONDS} seconds, not {budget}")
    deadline = None if budget is None else time.perf_counter() + budget
    rows, folder = _rows(options.rows), Path(options.out).resolve()
    if "profile" in rows:
        load_shader(str(options.shader))  # fails now, and not after minutes of the card
    checkout = first_release() if options.release is None else Path(options.release).resolve()
    if not is_built(checkout):
        raise UsageError(f"{checkout} is not a built checkout: it lacks vkbench/_built")
    device = select_device(list_devices(Target()), options.device)
    _claim(folder, device)
    release, now = (
        Side(checkout, folder / "release", deadline),
        Side(ROOT, folder / "now", deadline),
    )
    release.prepare()
    now.prepare()
    before: dict[str, Timed] = {}
    after: dict[str, Timed] = {}
    chosen = [row for row in rows if row in ROWS]
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        for row in chosen:
            if row != "link" or RELEASE_LINK in rows:
                before[row] = _kept_or_timed(row, release, device, options.shader)
            if row == "cold" and options.released_only:
                now = replace(now, aspects=list(before[row].aspect_seconds))
            after[row] = _kept_or_timed(row, now, device, options.shader)
    parts, reached = judge(before, after)
    if left := [row for row in chosen if row not in after]:
        parts.append(f"Stopped before these rows were timed: {', '.join(left)}.")
    print(f"{device.label}, driver {device.driver}", *parts, sep="\n\n")
    return int(bool(left) or not reached)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command("benchmarks.speed", Options, benchmark, arguments, USAGE)


if __name__ == "__main__":
    sys.exit(main())
