"""Measures one card many times, idle and beside another program, and checks the intervals."""

import logging
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import agreement_checks as checks
from benchmarks.command import run_command
from vkbench.formats.loading import load_report
from vkbench.model.errors import UsageError, VkbenchError
from vkbench.model.notices import log

# The MiB that each load rewrites, and the microseconds that it then pauses.
LOADS = {"light": (32, 16_000), "medium": (2048, 15_000), "heavy": (4096, 3_000)}
IDLE_FLAGS = ((), ("--engine", "native"), ("--quick",))  # taken by turns
USAGE = "it takes flags only, with a folder for --out; see --help"


@dataclass(frozen=True)
class Options:
    """Run `vkbench arch --all` many times on one card, and check that the runs agree.

    Args:
        out: The folder for the runs. Those that are there already are judged, not repeated.
        idle: Runs with nothing else on the card: by turns plain, on the native engine, and quick.
        light: Runs beside a load like a desktop's. The three loads need nvcc.
        medium: Runs beside a load like a game's.
        heavy: Runs beside a load like a compute job's.
        limits: The hardware's limits, as in '{"Gflops.fp32_gflops": 66908}'.
        device: An index from `vkbench devices`, or a part of one device's name.
    """

    out: str
    idle: int = 10
    light: int = 3
    medium: int = 1
    heavy: int = 1
    limits: dict[str, float] = field(default_factory=dict)
    device: int | str | None = None


@contextmanager
def _neighbour(load: str, folder: Path) -> Iterator[None]:
    if load == "idle":
        yield
        return
    program, source = folder.absolute() / "neighbour", Path(__file__).with_name("neighbour.cu")
    if not program.exists():
        if not shutil.which("nvcc"):
            raise UsageError("the loads need nvcc; give --light 0 --medium 0 --heavy 0")
        subprocess.run(["nvcc", "-O2", "-arch=native", "-o", program, source], check=True)
    with subprocess.Popen([program, *map(str, LOADS[load])], stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                raise VkbenchError("the neighbour did not start")
            yield
        finally:
            process.terminate()


def _measured(load: str, number: int, options: Options) -> Path:
    path = Path(options.out, f"{load}{number + 1}")
    if not (path / "report.html").exists():
        flags = [*IDLE_FLAGS[number % len(IDLE_FLAGS) if load == "idle" else 0]]
        flags += [] if options.device is None else ["-d", str(options.device)]
        command = [sys.executable, "-m", "vkbench", "arch", "--all", "--fresh", *flags]
        with _neighbour(load, path.parent):
            subprocess.run([*command, "--out", path], stdout=subprocess.DEVNULL, check=False)
    return path


def benchmark(options: Options) -> int:
    if not isinstance(options.out, str):
        raise UsageError(USAGE)
    counts = {load: getattr(options, load) for load in ("idle", *LOADS)}
    if any(type(count) is not int or count < 0 for count in counts.values()) or options.idle < 2:
        raise UsageError("the counts of runs are whole numbers, and --idle is 2 or more")
    Path(options.out).mkdir(parents=True, exist_ok=True)
    paths = {load: [_measured(load, at, options) for at in range(n)] for load, n in counts.items()}
    runs = {load: {each.name: load_report(each) for each in paths[load]} for load in paths}
    idle = runs["idle"]
    log.setLevel(logging.ERROR)  # the comparisons warn of every differing flag
    outcomes = [
        checks.overlap(idle),
        checks.widths(idle, "peak"),
        checks.widths(idle, "latency"),
        checks.limits(
            {name: run for each in runs.values() for name, run in each.items()}, options.limits
        ),
        *(
            checks.beside_neighbour(name, run, idle, is_light=load == "light")
            for load in LOADS
            for name, run in runs[load].items()
        ),
        checks.gate(idle, runs["heavy"]),
    ]
    for outcome in outcomes:
        print("FAIL" if outcome.faults else "ok  ", outcome.summary)
        print(*(f"       {line}\n" for line in (*outcome.faults, *outcome.remarks)), sep="", end="")
    return int(any(outcome.faults for outcome in outcomes))


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command("benchmarks.agreement", Options, benchmark, arguments, USAGE)


if __name__ == "__main__":
    sys.exit(main())
