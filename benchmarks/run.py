"""Runs vkbench beside CUDA and clpeak on one card, and times its commands."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.command import run_command
from benchmarks.processes import run_timed
from benchmarks.rivals import UnavailableError, clpeak_peaks, cuda_peaks
from benchmarks.tables import PEAKS, peak_table, time_table
from vkbench.device.gpu import list_devices
from vkbench.model.device import DeviceInfo, select_device
from vkbench.model.errors import UsageError
from vkbench.model.target import Target

RIVALS = {"CUDA": cuda_peaks, "clpeak": clpeak_peaks}
MAX_RUNS = 100


@dataclass(frozen=True, kw_only=True)
class Options:
    """Run vkbench beside CUDA and clpeak on one card, and time its commands.

    Args:
        device: An index from `vkbench devices`, or a part of one device's name.
        runs: Measure vkbench's peaks this many times, and show their spread. Use 5.
        out: Keep the runs in this folder, which must not exist yet.
    """

    device: int | str | None = None
    runs: int = 1
    out: str | None = None


@dataclass
class Results:
    runs: list[dict[str, float]] = field(default_factory=list)
    rivals: dict[str, dict[str, float]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    failed: bool = False


def run_vkbench(results: Results, shown: str, *more: object, timed: bool = True) -> None:
    print(f"vkbench {shown}", file=sys.stderr)
    finished = run_timed([sys.executable, "-m", "vkbench", *shown.split(), *more])
    if finished.fault:
        results.remarks.append(f"`vkbench {shown}` {finished.fault}")
        results.failed = True
    elif timed:
        results.seconds[f"vkbench {shown}"] = finished.seconds


def read_peaks(folder: Path, results: Results) -> None:
    path = folder / "report.json"
    aspects = json.loads(path.read_bytes())["aspects"] if path.exists() else {}
    results.runs.append({})
    for peak, (aspect, name, _) in PEAKS.items():
        if finding := aspects.get(aspect, {}).get("findings", {}).get(name):
            results.runs[-1][peak] = finding["value"]
            if finding.get("warning"):
                results.remarks.append(f"{peak}, {folder.name}: {finding['warning']}")


def measure(device: DeviceInfo, runs: int, folder: Path) -> Results:
    results, on_device = Results(), ("-d", device.index)
    run_vkbench(results, "--help")
    run_vkbench(results, "devices")
    run_vkbench(results, "atomic -w 46 -c 8 -p 4", *on_device)
    # A CPU would take many minutes over the sweep that is sized for a GPU.
    heatmap = "heatmap" if device.is_software else "heatmap -w 46 -i 4096"
    run_vkbench(results, heatmap, *on_device, "--out", folder / "heatmap")
    peak_aspects = " ".join(dict.fromkeys(aspect for aspect, _, _ in PEAKS.values()))
    for number in range(1, runs + 1):
        shown, out = f"arch {'--all' if number == 1 else peak_aspects}", folder / f"run{number}"
        run_vkbench(results, shown, *on_device, "--out", out, timed=number == 1)
        read_peaks(out, results)
    run_vkbench(results, "report", folder / "run1", "--out", folder / "report")
    for name, peaks in RIVALS.items():
        print(name, file=sys.stderr)
        try:
            results.rivals[name] = peaks(device, folder)
        except UnavailableError as error:
            results.remarks.append(f"No figures from {name}: {error}.")
    return results


def benchmark(options: Options) -> int:
    if type(options.runs) is not int or not 1 <= options.runs <= MAX_RUNS:
        raise UsageError(f"--runs takes a whole number from 1 to {MAX_RUNS}, not {options.runs}")
    if options.out is not None and not isinstance(options.out, str):
        raise UsageError("--out takes a folder; write a name like 5 as ./5")
    device = select_device(list_devices(Target()), options.device)
    with TemporaryDirectory() as temporary:
        folder = Path(options.out or Path(temporary, "bench"))
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            raise UsageError(f"cannot make {folder}: {error.strerror}") from error
        results = measure(device, options.runs, folder)
    parts = [f"{device.label}, driver {device.driver}", peak_table(results.runs, results.rivals)]
    print(*parts, time_table(results.seconds), *results.remarks, sep="\n\n")
    return int(results.failed)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(
        "benchmarks.run", Options, benchmark, arguments, "it takes only flags; see --help"
    )


if __name__ == "__main__":
    sys.exit(main())
