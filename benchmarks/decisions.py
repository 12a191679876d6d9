"""Sets the findings behind a kernel author's decisions beside the same experiments in CUDA."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.command import run_command
from benchmarks.rivals import UnavailableError, cuda_peaks
from benchmarks.tables import markdown
from vkbench.formats.loading import load_report
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.reporting.text import format_number

AGREEMENT = 0.05
USAGE = "it takes only flags; see --help"
# CUDA has no pipeline barrier: the kernels of a graph wait for each other by another mechanism.
# And it divides a core's memory between cache and shared memory as each kernel needs.
UNLIKE = ("next_barrier_dispatch_us", "shared_bytes_per_core", "workgroups_at_most_shared")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Compare a run's findings with CUDA's on the same card, and exit 1 unless they agree.

    Args:
        run: The folder of `vkbench arch --all`, measured on this machine.
    """

    run: str


def compared(report: Report, cuda: Mapping[str, float]) -> tuple[str, bool]:
    """The table, and whether each figure that CUDA measures alike is stated and agrees."""
    ours = {name: it for each in report.aspects.values() for name, it in each.findings.items()}
    rows = []
    for name, theirs in cuda.items():
        if (found := ours.get(name)) is None or found.is_in_doubt:
            rows.append([name, "-", format_number(theirs), "-", "in doubt" if found else "missing"])
            continue
        ratio = float(found.value) / theirs
        verdict = "agrees" if abs(ratio - 1) <= AGREEMENT else "differs"
        figures = format_number(float(found.value)), format_number(theirs), f"{ratio:.3f}"
        rows.append([name, *figures, "not alike" if name in UNLIKE else verdict])
    header = ["Finding", "vkbench", "CUDA", "vkbench / CUDA", f"Within {AGREEMENT:.0%}"]
    return markdown(header, rows), all(row[-1] in ("agrees", "not alike") for row in rows)


def benchmark(options: Options) -> int:
    report = load_report(str(options.run))
    with TemporaryDirectory() as folder:
        try:
            cuda = cuda_peaks(report.device, Path(folder), "decisions")
        except UnavailableError as error:
            raise UsageError(f"no figures from CUDA: {error}") from error
    table, agrees = compared(report, cuda)
    print(f"{report.device.label}, driver {report.device.driver}", table, sep="\n\n")
    return int(not agrees)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command("benchmarks.decisions", Options, benchmark, arguments, USAGE)


if __name__ == "__main__":
    sys.exit(main())
