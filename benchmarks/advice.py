"""Holds a run's advice to real kernels: of two that do the same, does it pick the faster?"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.advice_cases import PAIRS
from benchmarks.command import run_command
from benchmarks.tables import markdown
from vkbench.api.profile import profile
from vkbench.formats.loading import load_report
from vkbench.model.errors import UsageError
from vkbench.model.estimate import Estimate
from vkbench.model.findings import Report
from vkbench.model.target import Target
from vkbench.profiling.case import Case
from vkbench.reporting.advice import advise

LEAST_RIGHT = 3
SIDES = (256, 512, 1024, 2048, 4096)
USAGE = "it takes only flags; see --help"


@dataclass(frozen=True, kw_only=True)
class Options:
    """Time two real kernels for each of four pieces of a run's advice.

    Exits 1 unless at least three pick the faster kernel, and none the slower.

    Args:
        run: The folder of `vkbench arch --all`, measured on this machine.
        side: Of the matrices, a power of two from 256 to 4096. A slow GPU needs less.
    """

    run: str
    side: int = 4096


def judged(advised_ns: Estimate, other_ns: Estimate) -> str:
    if advised_ns.high < other_ns.low:
        return "right"
    return "wrong" if other_ns.high < advised_ns.low else "unclear"


def _time_ns(label: str, case: Case, target: Target) -> Estimate:
    time_ns = profile(case, count=False, ceilings=False, target=target).time_ns
    print(f"{label}: {time_ns.value / 1000:,.1f} us", file=sys.stderr)
    return time_ns


def rows(report: Report, side: int, target: Target) -> Iterator[list[str]]:
    advice = {piece.name: piece.value for piece in advise(report)}
    for name, pair in PAIRS.items():
        cases = pair(advice[name], side) if name in advice else ()
        times = {label: _time_ns(label, case, target) for label, case in cases}
        if not times:
            yield [name, *"-----", "no advice"]
            continue
        advised_ns, other_ns = times.values()
        cells = [it for label, ns in times.items() for it in (label, f"{ns.value / 1000:,.1f}")]
        yield [name, *cells, f"{other_ns.value / advised_ns.value:.2f}", judged(*times.values())]


def benchmark(options: Options) -> int:
    if options.side not in SIDES:
        raise UsageError(f"--side takes a power of two from 256 to 4096, not {options.side}")
    report = load_report(str(options.run))
    found = list(rows(report, options.side, Target(device=report.device.name)))
    header = ["Advice", "Advised kernel", "us", "Other kernel", "us", "Gain", "The advice is"]
    print(f"{report.device.label}, driver {report.device.driver}", end="\n\n")
    print(markdown(header, found))
    verdicts = [row[-1] for row in found]
    return int(verdicts.count("right") < LEAST_RIGHT or "wrong" in verdicts)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command("benchmarks.advice", Options, benchmark, arguments, USAGE)


if __name__ == "__main__":
    sys.exit(main())
