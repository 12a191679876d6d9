"""`vkbench tune`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import vkbench
from vkbench.cli.display import plain, print_json, progress_bar, say
from vkbench.cli.values import assignments, macros
from vkbench.formats.documents import read_object
from vkbench.formats.folders import NewFolder
from vkbench.model.errors import UsageError
from vkbench.model.target import Target

if TYPE_CHECKING:
    from vkbench.tuning.result import Tuning

SHORT_FLAGS = {"o": "out", "D": "define", "I": "include"}
HEADING_WIDTH = 10
FAILURES_SHOWN = 3  # of each status


def command(
    case: Path,
    *,
    budget: float | None = None,
    params: tuple[str, ...] = (),
    exhaustive: bool = False,
    candidates: Path | None = None,
    part: tuple[int, ...] | None = None,
    finalists: int | None = None,
    seed: int = 0,
    arch: Path | None = None,
    cold: bool = False,
    define: list[str] | None = None,
    include: list[Path] | None = None,
    target_env: Literal["vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3"] | None = None,
    timeout: float | None = None,
    fresh: bool = False,
    resume: bool = False,
    out: Path | None = None,
    json: bool = False,
    target: Target,
) -> int:
    """Find your shader's fastest parameters, among those that give the right output.

    For example: vkbench tune gemm.py --budget 60. `vkbench inspect SHADER` prints a case file to
    start from.

    Args:
        case: A case file, with a SPACE and a function `case`.
        budget: Seconds to spend. By default 60, and no limit where all is to be tried.
        params: Hold parameters at one value: block=128,each=2.
        exhaustive: Try every combination, as is done for up to 256.
        candidates: Try only those in this JSON file: {"candidates": [{"block": 128}]}.
        part: As 2,4: search only the second of four disjoint parts of the space.
        finalists: How many of the fastest to time again; by default up to 8, and the default.
        seed: Of the search's random choices.
        arch: A saved `vkbench arch` run of this device, whose advice says where to start.
        cold: Empty the caches before each sample.
        define: A macro, as NAME=VALUE or NAME. It may be repeated.
        include: A folder for #include. It may be repeated.
        target_env: The Vulkan to compile for; by default the device's.
        timeout: Seconds after which a candidate's first run counts as hung.
        fresh: Forget the trials that --out holds.
        resume: Go on with this case's latest tuning in runs/.
        out: The folder for the JSON, CSV and page; by default a new one in runs/. One that holds
            a tuning is resumed.
        json: Print the result as one JSON document.
    """
    share: Any = part
    with progress_bar() as progress:
        result = vkbench.tune(
            case,
            budget=budget,
            params=assignments(params, "--params"),
            exhaustive=exhaustive,
            candidates=_listed(candidates) if candidates else None,
            part=share,
            finalists=finalists,
            seed=seed,
            arch=arch,
            cold=cold,
            defines=macros(define),
            includes=include or (),
            target_env=target_env,
            timeout=timeout,
            fresh=fresh,
            resume=resume,
            out=out or NewFolder(f"tune-{case.stem}"),
            target=target,
            progress=progress,
        )
    if json:
        print_json(result.to_json())
    else:
        print("\n".join(map(plain, describe(result))))
    if not result.best:
        say(f"vkbench: no candidate ran and gave the right output; {result.files[-1]} says why")
    return 0 if result.best else 1


def _listed(path: Path) -> list[Any]:
    if not isinstance(listed := read_object(path).get("candidates"), list):
        raise UsageError(f'{path} should hold a list under "candidates"')
    return listed


def describe(tuning: "Tuning") -> Iterator[str]:
    from vkbench.tuning import wording

    best, sections = tuning.best, {"Tried": [wording.coverage(tuning)]}
    for status in ("wrong", "refused", "crashed"):
        failed = [each for each in tuning.trials if each.status == status]
        lines = [f"{wording.assignments(it.params)}: {it.reason}" for it in failed[:FAILURES_SHOWN]]
        more = len(failed) - len(lines)
        sections[status.title()] = [*lines, *[f"and {more:,} more"] * (more > 0)]
    if best:
        losses = [f"{each.parameter} {wording.percent(each.loss)}" for each in tuning.effects]
        lead = "its worst value loses" + " so far" * (not tuning.exhausted)
        sections["Matters"] = [f"{lead}: {', '.join(losses)}"] * bool(losses)
        sections["Best"] = [best.flags, *(f"{it.shader} {it.flags}" for it in best.launches)]
        times = wording.best_time(best, cold=tuning.cold), wording.gain(tuning)
        sections["Time"] = list(filter(None, times))
        sections["Ties"] = list(map(wording.assignments, tuning.ties))
    sections["Saved"] = list(tuning.files)
    yield f"{tuning.case} on {tuning.device.label}, in {tuning.seconds.total:.0f} s"
    for heading, lines in sections.items():
        for number, line in enumerate(lines):
            yield f"{'' if number else heading:{HEADING_WIDTH}}{line}"
