"""The values that each parameter may take. A point is an index into each one's list."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np

from vkbench.model.errors import UsageError
from vkbench.model.json_values import json_params, key_of

MAX_VALUES = 4096  # of one parameter
MAX_LISTED = 1_000_000  # combinations; a larger space is drawn from, and never runs out
Point = tuple[int, ...]
Params = Mapping[str, Any]


@dataclass(frozen=True)
class Space:
    values: Mapping[str, Sequence[Any]]

    @property
    def sides(self) -> tuple[int, ...]:
        return tuple(map(len, self.values.values()))

    @property
    def size(self) -> int:
        return math.prod(self.sides)

    def params(self, point: Point) -> dict[str, Any]:
        return {name: its[at] for (name, its), at in zip(self.values.items(), point, strict=True)}

    def point(self, params: Params) -> Point | None:
        """None if a name or a value is not among the space's."""
        if params.keys() != self.values.keys():
            return None
        try:
            return tuple(its[key_of({name: params[name]})] for name, its in self._indices.items())
        except KeyError:
            return None

    def own(self, params: Params) -> dict[str, Any]:
        """The user's own objects, in place of what JSON made of them."""
        if (point := self.point(params)) is None:
            raise UsageError(f"a candidate takes one of SPACE's values for each name, not {params}")
        return self.params(point)

    @cached_property
    def _indices(self) -> dict[str, dict[str, int]]:
        return {
            name: {key_of({name: each}): at for at, each in enumerate(its)}
            for name, its in self.values.items()
        }

    def shuffled(self, chance: random.Random) -> Iterator[Point]:
        sides = self.sides
        if self.size <= MAX_LISTED:
            points = list(product(*map(range, sides)))
            chance.shuffle(points)
            yield from points
        while self.size > MAX_LISTED:
            yield tuple(map(chance.randrange, sides))

    def neighbours(self, point: Point, *, pairs: bool) -> Iterator[Point]:
        """A step or two along one parameter; or a step along each of two, which keeps a product
        such as a tile's area, as constraints often demand."""
        axes = range(len(point))
        moves = [{axis: step} for axis in axes for step in (-1, 1, -2, 2)]
        if pairs:
            signs = list(product((-1, 1), repeat=2))
            moves = [{a: x, b: y} for a, b in combinations(axes, 2) for x, y in signs]
        for move in moves:
            moved = tuple(at + move.get(axis, 0) for axis, at in enumerate(point))
            if all(0 <= at < side for at, side in zip(moved, self.sides, strict=True)):
                yield moved


def checked_space(given: object, fixed: Params, subject: str) -> Space:
    """A fixed parameter keeps its one value."""
    if not isinstance(given, Mapping) or not given:
        raise UsageError(f'{subject} should map each parameter to its values: {{"tile": [8, 16]}}')
    values = {}
    for name, its in {**given, **{name: [value] for name, value in fixed.items()}}.items():
        if not isinstance(name, str) or not isinstance(its, list | tuple | range | np.ndarray):
            raise UsageError(f"{subject} takes a list of values for each name, unlike {name!r}")
        if not (isinstance(its, Sized) and 1 <= len(its[: MAX_VALUES + 1]) <= MAX_VALUES):
            raise UsageError(f"{subject} takes 1 to {MAX_VALUES:,} values for {name}")
        listed = its.tolist() if isinstance(its, np.ndarray) else its
        values[name] = _distinct(name, listed, subject)
    return Space(values)


def _distinct(name: str, values: Sequence[Any], subject: str) -> list[Any]:
    """Trials are saved by their values' text, which two lambdas share."""
    kept: dict[str, Any] = {}
    for each in values:
        first, saved = kept.setdefault(key_of({name: each}), each), json_params({name: each})[name]
        if isinstance(saved, str) and first is not each and first != each:
            raise UsageError(
                f"{subject} has two values of {name} that are both called {saved}; "
                "list a word for each, and let case() look it up"
            )
    return list(kept.values())
