"""How near `tune` comes to an exhaustive search of examples/gemm.py: `python -m benchmarks.tuning`.

    record FOLDER [--seconds S]    try every configuration on a GPU, for so long; repeat until done
    replay [TABLE]                 search a recorded space again, with no GPU
    live TABLE [--seeds 0,1]       tune on the GPU itself, and look the winners up in the table
    overhead                       what a candidate costs beyond compiling and running it

`record` ends by writing FOLDER/space.csv. Those in benchmarks/spaces/ are what `replay` reads.
"""

import csv
import math
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import fire
import numpy as np

import vkbench
from vkbench.profiling.case_file import case_source
from vkbench.tuning.run import OutOfTimeError
from vkbench.tuning.search import Search
from vkbench.tuning.space import Point, Space

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
GEMM, SPACES = EXAMPLES / "gemm.py", Path(__file__).with_name("spaces")
NEAR = 1.03
BUDGET_SECONDS = 60.0
FIXED_SECONDS = 8.0  # of the budget: starting, warming the GPU, and the finalists
RECORDED_FINALISTS = 24  # so that all that may be near the best are timed with care


@dataclass(frozen=True)
class Recorded:
    space: Space
    times_ns: Mapping[Point, float]  # of the valid points; infinite for those that failed
    seconds: Mapping[Point, float]  # what trying each cost
    default: Point

    @cached_property
    def best_ns(self) -> float:
        return min(self.times_ns.values())


@dataclass
class Replay:
    """Answers a search from the record, on the clock that the GPU would have run."""

    recorded: Recorded
    budget_seconds: float
    spent_seconds: float = 0.0
    tried: list[float] = field(default_factory=list)  # times over the best
    near_at_seconds: float = math.inf

    def is_valid(self, point: Point) -> bool:
        return point in self.recorded.times_ns

    def times(self, points: Sequence[Point]) -> list[float]:
        best_ns = self.recorded.best_ns
        for point in points:
            self.spent_seconds += self.recorded.seconds[point]
            if self.spent_seconds > self.budget_seconds:
                raise OutOfTimeError
            self.tried.append(self.recorded.times_ns[point] / best_ns)
            if self.tried[-1] <= NEAR:
                self.near_at_seconds = min(self.near_at_seconds, self.spent_seconds)
        return [self.recorded.times_ns[point] for point in points]


def searched(recorded: Recorded, seconds: float, seed: int, *, at_random: bool) -> Replay:
    replayed = Replay(recorded, seconds)
    search = Search(recorded.space, replayed, seed)
    try:
        (search.in_full if at_random else search.guided)([recorded.default])
    except OutOfTimeError:
        return replayed
    return replayed


def read_space(table: Path | str) -> Recorded:
    source = case_source(GEMM)
    space = Space(source.space)
    times_ns, seconds = {}, {}
    for row in csv.DictReader(Path(table).read_text("utf-8").splitlines()):
        point = space.point({name: int(row[name]) for name in space.values})
        if point is None:
            raise SystemExit(f"{table} is of another SPACE than {GEMM.name} has; record it again")
        times_ns[point], seconds[point] = float(row["time_ns"] or "inf"), float(row["seconds"])
    default = space.point({name: source.defaults[name] for name in space.values})
    assert default
    return Recorded(space, times_ns, seconds, default)


def write_space(trials: Iterable[Any], table: Path) -> None:
    rows = [
        {
            **each.params,
            "time_ns": round(each.value_ns) if each.time_ns else "",
            "seconds": round(each.seconds, 3),
        }
        for each in sorted(trials, key=lambda each: tuple(each.params.values()))
        if each.status != "skipped"
    ]
    with table.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def record(folder: str, seconds: float = 50.0, device: str | None = None) -> None:
    result = vkbench.tune(
        GEMM,
        exhaustive=True,
        budget=seconds,
        finalists=RECORDED_FINALISTS,
        out=folder,
        target=vkbench.Target(device=device),
    )
    print(f"{result!r}\n{result.counts}; {result.seconds}")
    if result.exhausted:
        write_space(result.trials, Path(folder, "space.csv"))
    print(f"Recorded in {folder}/space.csv" if result.exhausted else "Not done: run this again.")


def replay(table: str | None = None, seeds: int = 20, seconds: float = BUDGET_SECONDS) -> None:
    tables = [Path(table)] if table else sorted(SPACES.glob("*.csv"))
    if not tables:
        raise SystemExit(f"{SPACES} holds no recorded space; `record` makes one on a GPU")
    for each in tables:
        recorded = read_space(each)
        times = list(recorded.times_ns.values())
        near = sum(time <= NEAR * recorded.best_ns for time in times)
        print(
            f"{each.name}: {sum(map(math.isfinite, times)):,} configurations that run, "
            f"{near} within 3% of the best; {sum(recorded.seconds.values()):.0f} s to try all"
        )
        print(
            "| Search | Seconds | Trials | Seeds within 3% | Mean over the best | Median s to 3% |"
        )
        print("|---|---:|---:|---:|---:|---:|")
        for budget in (seconds, seconds / 3):
            for name in ("tune", "random"):
                runs = [
                    searched(recorded, budget - FIXED_SECONDS, seed, at_random=name == "random")
                    for seed in range(seeds)
                ]
                bests = [min(run.tried) for run in runs]
                soon = sorted(run.near_at_seconds for run in runs)[seeds // 2]
                print(
                    f"| {name} | {budget:.0f} | {fmean(len(run.tried) for run in runs):,.0f} "
                    f"| {sum(best <= NEAR for best in bests)} of {seeds} | {fmean(bests) - 1:.1%} "
                    f"| {f'{soon:.1f}' if math.isfinite(soon) else 'never'} |"
                )


def live(
    table: str,
    seeds: int | Sequence[int] = (0, 1, 2, 3, 4),
    seconds: float = BUDGET_SECONDS,
    device: str | None = None,
) -> None:
    recorded = read_space(table)
    for seed in [seeds] if isinstance(seeds, int) else seeds:
        result = vkbench.tune(GEMM, budget=seconds, seed=seed, target=vkbench.Target(device=device))
        assert result.best
        point = recorded.space.point(result.best.params)
        assert point
        print(
            f"seed {seed}: {len(result.trials):,} trials in {result.seconds.total:.0f} s; "
            f"the winner is {recorded.times_ns[point] / recorded.best_ns - 1:.1%} over the best as "
            f"recorded, and {result.best.time_ns.value / recorded.best_ns - 1:.1%} as timed now"
        )


def overhead(candidates: int = 200, words: int = 1 << 20, device: str | None = None) -> None:
    """All but compiling and the candidate's own dispatches, with so many words to check."""
    x = np.arange(words, dtype="float32")
    tripled = 3 * x

    def case(block: int = 64, number: int = 0) -> vkbench.Case:
        bindings = {0: vkbench.Buffer(x), 1: (y := vkbench.Buffer(x))}
        given: dict[str, Any] = {"threads": x.size, "bindings": bindings, "spec": {0: block}}
        launch = vkbench.Launch(EXAMPLES / "saxpy.comp", **given, push=[2])
        return vkbench.Case([launch], {y: tripled})

    space = {"block": [64, 128], "number": range(candidates // 2)}
    with tempfile.TemporaryDirectory() as out:
        target = vkbench.Target(device=device)
        spent = vkbench.tune(case, space, exhaustive=True, out=out, target=target).seconds
    each_ms = 1000 * (spent.searching - spent.compiling - spent.running) / spent.trials
    print(f"{each_ms:.1f} ms a candidate, warming the device included; {spent}")


if __name__ == "__main__":
    # A driver's cache of compiled shaders would make every search after the first look cheaper.
    os.environ |= {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}
    fire.Fire({each.__name__: each for each in (record, replay, live, overhead)})
