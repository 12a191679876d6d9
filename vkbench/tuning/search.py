"""Which points to try, and in what order. It knows no GPU, so a recorded space replays through it.

scipy's differential evolution finds the good regions, a generation at a time so that its shaders
compile side by side, and a climb through the best points' neighbours finds their peaks.
"""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from vkbench.tuning.space import Point, Space

POPULATION = 32
GENERATIONS = 4  # between two climbs
MIN_POPULATION = 5  # scipy's least
PATIENCE = 3  # points whose neighbours bring no gain, before a climb ends
GAIN = 0.995  # less is noise


class Objective(Protocol):
    """Either method ends the search by raising, as when time is up."""

    def is_valid(self, point: Point) -> bool: ...

    def times(self, points: Sequence[Point]) -> Sequence[float]:
        """Of valid points; infinite for one that failed."""


class Search:
    def __init__(self, space: Space, objective: Objective, seed: int) -> None:
        self._space, self._objective, self._chance = space, objective, random.Random(seed)
        self._times: dict[Point, float] = {}
        self._validity: dict[Point, bool] = {}
        self._climbed: set[Point] = set()
        self._fresh = self._untried(space.shuffled(self._chance))

    def draw(self, count: int) -> list[Point]:
        """Valid points at random; fewer once the space runs out."""
        return list(islice(self._fresh, count))

    def in_full(self, starts: Sequence[Point]) -> None:
        self._try(starts)
        while points := self.draw(POPULATION):
            self._try(points)

    def guided(self, starts: Sequence[Point]) -> None:
        """Until the objective ends it, or every valid point has been tried."""
        self._try(starts)
        population = self._ranked()[:POPULATION]
        while fresh := self.draw(max(POPULATION // 2, POPULATION - len(population))):
            self._try(fresh)
            self._evolve([*population, *fresh])
            self._climb()
            population = self._ranked()[: POPULATION // 8]

    def _is_valid(self, point: Point) -> bool:
        if point not in self._validity:
            self._validity[point] = self._objective.is_valid(point)
        return self._validity[point]

    def _untried(self, points: Iterable[Point]) -> Iterator[Point]:
        return (each for each in points if each not in self._times and self._is_valid(each))

    def _try(self, points: Iterable[Point]) -> None:
        new = list(dict.fromkeys(self._untried(points)))
        self._times.update(zip(new, self._objective.times(new), strict=True))

    def _ranked(self) -> list[Point]:
        finite = (point for point, time in self._times.items() if math.isfinite(time))
        return sorted(finite, key=self._times.__getitem__)

    def _repaired(self, point: Point) -> Point:
        """A constraint may rule out most of a space, and evolution would starve on it."""
        near = list(self._space.neighbours(point, pairs=False))
        self._chance.shuffle(near)
        return next(filter(self._is_valid, [point, *near]), point)

    def _evolve(self, population: Sequence[Point]) -> None:
        from scipy.optimize import differential_evolution

        def generation(columns: NDArray[Any]) -> NDArray[Any]:
            points = [self._repaired(tuple(map(round, each))) for each in columns.T.tolist()]
            self._try(points)
            return np.array([self._times.get(each, math.inf) for each in points])

        if len(population) >= MIN_POPULATION:
            differential_evolution(
                generation,
                [(0, side - 1) for side in self._space.sides],
                strategy="randtobest1bin",
                maxiter=GENERATIONS,
                tol=0,
                seed=self._chance.getrandbits(32),
                polish=False,
                init=np.array(population, float),
                updating="deferred",
                integrality=True,
                vectorized=True,
            )

    def _climb(self) -> None:
        """Always from the best point whose neighbours have not been tried."""
        failures = 0
        while failures < PATIENCE and (ranked := self._ranked()):
            if (point := next((it for it in ranked if it not in self._climbed), None)) is None:
                return
            to_beat, has_gained = GAIN * self._times[ranked[0]], False
            for pairs in (False, True):
                self._try(self._space.neighbours(point, pairs=pairs))
                if has_gained := min(self._times.values()) < to_beat:
                    break
            self._climbed.add(point)
            failures = 0 if has_gained else failures + 1
