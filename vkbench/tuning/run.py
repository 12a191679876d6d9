"""One call of `tune`: its trials so far, its time, and the objective that the search asks."""

import math
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from vkbench.model.errors import UnsupportedError, UsageError
from vkbench.model.json_values import json_params, key_of
from vkbench.model.progress import Progress
from vkbench.model.views import counted
from vkbench.profiling.case_file import CaseSource
from vkbench.profiling.wording import format_time
from vkbench.tuning import suggestions
from vkbench.tuning.result import Trial
from vkbench.tuning.search import POPULATION, Search
from vkbench.tuning.space import Params, Point, Space
from vkbench.tuning.trying import FINAL_ROUNDS, Candidate, Trier
from vkbench.tuning.wording import assignments

SMALL_SPACE = 256  # combinations: it is searched in full, and its invalid ones are listed
FINALISTS, LEAST_FINALISTS = 8, 3
FINALIST_WITHIN = 1.5  # times the best
ROUND_SECONDS, ROUND_DISPATCHES = 0.04, 10  # about what one finalist takes in one round
MAX_FINALS_SHARE = 0.3  # of the budget
MAX_BUILT = 64  # cases kept between the question whether they are valid and their trial
HOPELESS_AFTER = 16  # candidates, none of which could be planned: the mistake is in all of them


class OutOfTimeError(Exception):
    pass


@dataclass(frozen=True)
class Limits:
    began: float  # on time.monotonic's clock
    budget_seconds: float
    batch: int  # candidates that compile together
    part: tuple[int, int] = (1, 1)  # this one, of so many that share the space


class Run:
    def __init__(
        self,
        source: CaseSource,
        space: Space,
        fixed: Params,
        trier: Trier,
        limits: Limits,
        progress: Progress,
    ) -> None:
        self._source, self._space, self._trier = source, space, trier
        self._limits, self._progress = limits, progress
        self.trials: dict[str, Trial] = {}
        self.tried = 0
        self.on_trial: Callable[[], None] = lambda: None
        self._built: dict[str, Candidate] = {}
        self._mistakes: list[Exception] | None = []  # until one candidate could be planned
        self._expected = space.size
        self._passed_over: Sequence[Point] = ()  # drawn for a start, and not chosen
        first = {name: values[0] for name, values in space.values.items()}
        named = {name: value for name, value in source.defaults.items() if name in first}
        params = {**first, **named, **fixed}
        self.default = Candidate(params, source.build(params))
        self._built[key_of(params)] = self.default
        trier.plan([self.default])

    def resume(self, trials: Sequence[Trial]) -> None:
        for each in trials:
            if self._space.point(each.params) is None:
                raise UsageError(
                    f"--out holds trials outside this space, such as {assignments(each.params)}; "
                    "give --fresh to forget them, or another --out"
                )
            self.trials[key_of(each.params)] = replace(each, finalist=False)
        self._trier.best_ns = min((it.value_ns for it in self.trials.values()), default=math.inf)
        self._mistakes = None if math.isfinite(self._trier.best_ns) else []

    def search(
        self, seed: int, advised: Mapping[str, float], only: Sequence[Params] | None, in_full: bool
    ) -> bool:
        """Whether it tried all that there is."""
        self._trier.take_reference(self.default)
        try:
            if only is not None:
                self._expected = len(only)
                self._try(only)
            else:
                self._search_space(Search(self._space, self, seed), advised, in_full)
        except OutOfTimeError:
            return False
        if self._mistakes:
            raise self._mistakes[0]
        return True

    def _search_space(self, search: Search, advised: Mapping[str, float], in_full: bool) -> None:
        firsts = [
            self.default.params,
            suggestions.by_name(self._space, self.default.params, advised),
        ]
        self._try([it for it in firsts if self._space.point(it) is not None and self._is_ours(it)])
        known = (self._space.point(each.params) for each in self.trials.values())
        starts = [point for point in known if point is not None]
        if in_full or self._space.size <= SMALL_SPACE:
            search.in_full(starts)
            return
        if advised and len(starts) < POPULATION:
            starts += self._most_promising(search.draw(2 * POPULATION), advised)
        search.guided(starts)
        search.in_full(self._passed_over)

    def _most_promising(self, points: Sequence[Point], advised: Mapping[str, float]) -> list[Point]:
        drawn = {point: self._candidate(self._space.params(point)) for point in points}
        self._trier.plan(list(drawn.values()))
        fitting = [point for point in points if drawn[point].workspace]
        fitting.sort(key=lambda point: -suggestions.promise(drawn[point].plan, advised))
        self._passed_over = points
        return fitting[: POPULATION // 2]

    def is_valid(self, point: Point) -> bool:
        self._require_time()
        params = self._space.params(point)
        if trial := self.trials.get(key_of(params)):
            return trial.status != "skipped"
        if not self._is_ours(params):
            return False
        candidate = self._candidate(params)
        if not (is_valid := bool(candidate.case or candidate.error)):
            self._skip(candidate, listed=self._space.size <= SMALL_SPACE)
        return is_valid

    def times(self, points: Sequence[Point]) -> Sequence[float]:
        self._try(every := list(map(self._space.params, points)))
        return [self.trials[key_of(params)].value_ns for params in every]

    def finals(self, count: int | None) -> list[Candidate]:
        """Those that held, fastest first. The default runs beside them, to measure the gain by."""
        began, held = time.monotonic(), list[Candidate]()
        while not held and (chosen := self._finalists(count)):
            finalists = [self._candidate(self._space.own(it.params)) for it in chosen]
            for each in finalists:
                each.statistics = None  # its pipelines may have been freed since
                each.error = each.error or (None if each.case else UsageError("case() gave None"))
            spare_seconds = min(self._finals_seconds, self._ends - began)
            self._trier.finals(finalists, spare_seconds, self._announce_round)
            for each, was in zip(finalists, chosen, strict=True):
                self.trials[key_of(was.params)] = replace(
                    each.trial(finalist=True), seconds=was.seconds
                )
            held = [each for each in finalists if not each.error]
        return sorted(held, key=lambda each: self.trials[key_of(each.params)].value_ns)

    def _finalists(self, count: int | None) -> list[Trial]:
        ranked = sorted(
            (it for it in self.trials.values() if it.time_ns), key=lambda it: it.value_ns
        )
        if count is not None:
            return ranked[:count]
        if not ranked:
            return []
        affordable = round(self._finals_seconds / self._finalist_seconds) - 1  # less the default
        slowest_ns = FINALIST_WITHIN * ranked[0].value_ns
        near = [each for each in ranked[: max(0, affordable)] if each.value_ns <= slowest_ns]
        chosen = max(near, ranked[:LEAST_FINALISTS], key=len)
        default = self.trials.get(key_of(self.default.params))
        return (
            [*chosen, default] if default and default.time_ns and default not in chosen else chosen
        )

    def _is_ours(self, params: Params) -> bool:
        number, parts = self._limits.part
        return zlib.crc32(key_of(params).encode()) % 65521 % parts == number - 1

    def _candidate(self, params: Params) -> Candidate:
        if (key := key_of(params)) not in self._built:
            if len(self._built) >= MAX_BUILT:
                del self._built[next(iter(self._built))]
            candidate, began = Candidate(params), time.monotonic()
            try:
                candidate.case = self._source.build(params)
            except UsageError as error:
                candidate.error = error
            candidate.seconds = time.monotonic() - began
            if not (candidate.case or candidate.error):
                return candidate
            self._built[key] = candidate
        return self._built[key]

    def _skip(self, candidate: Candidate, *, listed: bool) -> None:
        if listed:
            skipped = Trial(json_params(candidate.params), "skipped", reason="case() returns None")
            self.trials[key_of(candidate.params)] = skipped

    def _try(self, every: Sequence[Params]) -> None:
        new = list({key: it for it in every if (key := key_of(it)) not in self.trials}.values())
        for at in range(0, len(new), self._limits.batch):
            self._require_time()
            batch = list(map(self._candidate, new[at : at + self._limits.batch]))
            for each in self._trier.screen(batch):
                if each.case or each.error:
                    self._record(each)
                else:
                    self._skip(each, listed=True)
                if each is not batch[-1]:
                    self._require_time()

    def _record(self, candidate: Candidate) -> None:
        self.trials[key_of(candidate.params)] = candidate.trial()
        self._built.pop(key_of(candidate.params), None)
        self.tried += 1
        if candidate.workspace or isinstance(candidate.error, UnsupportedError):
            self._mistakes = None
        elif self._mistakes is not None and candidate.error:
            self._mistakes.append(candidate.error)
            if len(self._mistakes) == HOPELESS_AFTER:
                raise self._mistakes[0]
        best_ns, spent = self._trier.best_ns, time.monotonic() - self._limits.began
        best = f", best {format_time(best_ns)}" if math.isfinite(best_ns) else ""
        done = max(spent / self._limits.budget_seconds, 0.9 * len(self.trials) / self._expected)
        self._progress(counted(len(self.trials), "trial") + best, min(0.95, done))
        self.on_trial()

    def _announce_round(self, number: int, _done: float) -> None:
        self._progress(f"finalists, round {number + 1}", 0.95)

    @property
    def _ends(self) -> float:
        return self._limits.began + self._limits.budget_seconds

    @property
    def _finalist_seconds(self) -> float:
        return (1 + FINAL_ROUNDS) * (ROUND_SECONDS + ROUND_DISPATCHES * self._trier.sample_seconds)

    @property
    def _finals_seconds(self) -> float:
        wished = (1 + FINALISTS) * self._finalist_seconds
        return min(wished, MAX_FINALS_SHARE * self._limits.budget_seconds)

    def _require_time(self) -> None:
        """However short the budget, one candidate is tried."""
        reserved = self._finals_seconds if math.isfinite(self._trier.best_ns) else 0.0
        if self.tried and time.monotonic() + reserved > self._ends:
            raise OutOfTimeError
