"""Whether `profile` names the limit of shaders each built to have one, with nothing typed.

    python -m benchmarks.verdicts --out FOLDER --arch RUN  profiles them, and saves all there
    python -m benchmarks.verdicts --out FOLDER             judges that again, with no GPU

RUN is from `vkbench arch --all` on the same card. The sizes are for a GPU like an H100.
"""

import json
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import vkbench
from benchmarks.command import run_command
from vkbench.formats.report_json import read_report
from vkbench.formats.saved_findings import load_findings
from vkbench.model.errors import UsageError, VkbenchError
from vkbench.profiling.assessment import Observed, assess
from vkbench.profiling.result import Verdict

SHADERS, EXAMPLES = Path(__file__).parent / "limits", Path(__file__).parents[1] / "examples"
ARCH, SECONDS = "arch", "counting_seconds.json"
LEAST_RIGHT = 11  # of the twelve, with none wrong
MOST_COUNTING_SECONDS = 2


@dataclass(frozen=True)
class Subject:
    shader: Path
    workgroups: int
    buffers: Sequence[str]
    push: Sequence[float]
    words: str  # that the right verdict's summary has
    spec: Mapping[Any, Any] = field(default_factory=dict)

    def outcome(self, verdict: Verdict) -> str:
        if verdict.bound == "unclear":
            return "unclear"
        return "right" if self.words in verdict.summary.partition(";")[0] else "WRONG"


def _own(name: str, *rest: Any, **spec: Any) -> Subject:
    workgroups, buffers, push, words = rest
    return Subject(SHADERS / f"{name}.comp", workgroups, buffers, push, words, spec)


TWELVE = {
    "fp32": Subject(
        EXAMPLES / "fma_loop.comp", 8192, ["4MiB"] * 2, [128, 0.5, 1], "by fp32 compute"
    ),
    "integer": _own("hash", 8192, ["8MiB"], [256], "by integer compute"),
    "special": _own("waves", 8192, ["16MiB"], [256], "by the special-function units"),
    "matrix": _own("products", 2112, ["4KiB", "16MiB"], [1024], "by the matrix units"),
    "dram": _own("sweep", 16384, ["1GiB", "16MiB"], [16], "by DRAM bandwidth"),
    "level2": _own("sweep", 4224, ["16MiB", "8MiB"], [251], "by the level 2 cache's bandwidth"),
    "banks": _own("columns", 8192, ["4MiB"], [128], "by bank conflicts in shared memory"),
    "atomics": _own("histogram", 32768, ["32MiB", "4KiB:zeros"], [], "by atomics"),
    "divergence": _own("branches", 8192, ["16MiB"], [128, 0.5], "by divergence"),
    "uncoalesced": _own("field", 65535, ["512MiB", "64MiB"], [], "by uncoalesced loads"),
    "occupancy": _own("staged", 4096, ["256MiB", "1MiB"], [256], "limited by shared memory"),
    "launch": Subject(EXAMPLES / "saxpy.comp", 1, ["1KiB"] * 2, [2], "by launch overhead"),
}
# Kernels as people write them. The product's limit is not known beforehand, so any name will do.
REAL = {
    "gemm": Subject(
        EXAMPLES / "matmul_tiled.comp",
        64,
        ["16MiB"] * 3,
        [2048],
        "limited by registers",
        {"BLOCK": 16},
    ),
    "nbody": _own("nbody", 1056, ["8MiB", "2MiB"], [8192], "by the special-function units"),
    "matvec": _own("matvec", 2048, ["16MiB", "4MiB", "16KiB", "32KiB"], [], "bound by"),
    "half_idle": _own("branches", 8192, ["16MiB"], [256, 0.5], "50% of the lanes idle", IDLE=True),
}


@dataclass
class Options:
    """Args:
    out: Where the profiles and the run's findings are saved.
    arch: A run of this GPU. Without it, the folder is only judged again.
    device: An index, or part of a name.
    """

    out: str
    arch: str | None = None
    device: str | None = None


def measure(
    subjects: Mapping[str, Subject], folder: Path, arch: Path, target: vkbench.Target
) -> None:
    report, seconds = load_findings(arch), {}
    (folder / ARCH).mkdir(parents=True, exist_ok=True)
    (folder / ARCH / "report.json").write_text(json.dumps(report.to_json()))
    for name, each in subjects.items():
        began: dict[str, float] = {}
        try:
            result = vkbench.profile(
                each.shader,
                workgroups=each.workgroups,
                buffers=each.buffers,
                push=each.push,
                spec=each.spec,
                arch=report,
                target=target,
                progress=lambda label, _, at=began: at.setdefault(label, time.perf_counter()),  # type: ignore[misc]
            )
        except VkbenchError as error:
            print(f"{name}: {error}", file=sys.stderr)
            continue
        seconds[name] = began["done"] - began["counting"]
        (folder / f"{name}.json").write_text(json.dumps(result.to_json()))
        (folder / SECONDS).write_text(json.dumps(seconds))


def judge_saved(folder: Path) -> dict[str, tuple[str, Verdict]]:
    """From counts, times, the compiler's statistics and the run alone: no counter is used."""
    path = folder / ARCH / "report.json"
    if not path.exists():
        raise UsageError(f"{folder} holds no saved profiles; make them with --arch")
    report, found = read_report(path), {}
    for name, subject in (TWELVE | REAL).items():
        if (saved := folder / f"{name}.json").exists():
            verdict = assess(Observed.from_profile(json.loads(saved.read_bytes())), report).verdict
            found[name] = subject.outcome(verdict), verdict
    return found


def benchmark(options: Options) -> int:
    folder = Path(str(options.out))
    if options.arch is not None:
        sys.modules["pynvml"] = None  # type: ignore[assignment]  # its import now fails
        measure(
            TWELVE | REAL, folder, Path(str(options.arch)), vkbench.Target(device=options.device)
        )
    found = judge_saved(folder)
    seconds = json.loads((folder / SECONDS).read_bytes()) if found else {}
    for name, (outcome, verdict) in found.items():
        print(f"{name:12} {outcome:8} {seconds[name]:4.1f} s  {verdict.summary}")
    outcomes = [found[name][0] for name in TWELVE if name in found]
    named = sum(found[name][0] == "right" for name in REAL if name in found)
    right, wrong, longest = (
        outcomes.count("right"),
        outcomes.count("WRONG"),
        max(seconds.values(), default=0),
    )
    print(
        f"{right} of {len(TWELVE)} right and {wrong} wrong; {named} of {len(REAL)} real ones named"
    )
    print(f"counting and judging took at most {longest:.1f} s")
    is_met = right >= LEAST_RIGHT and not wrong and named == len(REAL)
    return int(not (is_met and longest <= MOST_COUNTING_SECONDS))


if __name__ == "__main__":
    sys.exit(run_command("verdicts", Options, benchmark, None, "give --out FOLDER --arch RUN"))
