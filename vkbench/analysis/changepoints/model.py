"""Explains a sweep as a constant plus as few transition shapes as its noise allows."""

from dataclasses import dataclass, field

import numpy as np

from vkbench.analysis.changepoints.cleaning import CleanCurve
from vkbench.analysis.changepoints.curve import Floats
from vkbench.analysis.changepoints.shapes import Catalogue, place_shapes

# A shape must lower chi-square by this; the best of a thousand rarely does on noise alone.
SHAPE_COST = 12.0
# Four cache levels with two or three shapes each, and some drift.
MAX_SHAPES = 16
# Exchanging one shape for another goes on while it gains this much chi-square.
MIN_EXCHANGE_GAIN = 0.3
MAX_EXCHANGES = 8
# A shape with less than this share of its square outside the chosen ones adds only rounding.
MIN_NOVELTY = 1e-7


@dataclass(frozen=True)
class Problem:
    """Weighted least squares: `columns` are the catalogue's rows over each point's noise."""

    catalogue: Catalogue
    columns: Floats
    lengths: Floats
    target: Floats
    level: Floats
    target_products: Floats
    # Otherwise shapes only rise, which keeps two from cancelling into a third.
    may_fall: bool
    # A shape's product with every other, kept because the search returns to the same few.
    known_products: dict[int, Floats] = field(default_factory=dict)

    def products(self, shape: int) -> Floats:
        if shape not in self.known_products:
            self.known_products[shape] = _products(self.columns, self.columns[shape])
        return self.known_products[shape]


def _products(columns: Floats, vector: Floats) -> Floats:
    # Not `@`: at this size BLAS spends longer waking its threads than multiplying.
    return np.asarray(np.einsum("ij,j->i", columns, vector))


@dataclass(frozen=True)
class Fit:
    """The chosen shapes, and what every other shape could add to them."""

    chosen: list[int]
    heights: Floats
    chi_square: float
    may_fall: bool
    # For each shape of the catalogue: its product with the residual, and its unexplained square.
    pull: Floats
    novelty: Floats
    # For each chosen shape: what it alone explains, of the target and of every shape.
    own_target: Floats
    own_shapes: Floats

    def gains(self) -> Floats:
        """By how much adding each shape would lower chi-square."""
        return self._allowed(self.pull) ** 2 / self.novelty

    def exchange_gains(self) -> Floats:
        """The same for putting each shape in the place of each chosen one."""
        pull = self._allowed(self.pull + self.own_target[:, None] * self.own_shapes)
        return pull**2 / (self.novelty + self.own_shapes**2) - self.own_target[:, None] ** 2

    def _allowed(self, pull: Floats) -> Floats:
        return pull if self.may_fall else np.maximum(pull, 0)


def pose(sweep: CleanCurve) -> Problem:
    catalogue = place_shapes(sweep.octave)
    level = np.exp(sweep.cost - sweep.cost[0])
    columns = catalogue.rises / (level * sweep.noise)
    lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", columns, columns)), np.finfo(float).tiny)
    columns /= lengths[:, None]
    target = 1 / sweep.noise
    return Problem(
        catalogue, columns, lengths, target, level, _products(columns, target), sweep.reverses
    )


def solve(problem: Problem, chosen: list[int]) -> Fit:
    products = np.array([problem.products(shape) for shape in chosen])
    gram = products[:, chosen]
    gram.flat[:: len(chosen) + 1] += MIN_NOVELTY**2
    inverse = np.linalg.inv(gram)
    weights = inverse @ problem.target_products[chosen]
    residual = problem.target - weights @ problem.columns[chosen]
    explained = inverse @ products
    novelty = np.maximum(1 - np.einsum("ij,ij->j", explained, products), MIN_NOVELTY)
    own_length = 1 / np.sqrt(np.abs(inverse.diagonal()))
    return Fit(
        chosen=chosen,
        heights=weights / problem.lengths[chosen],
        chi_square=float(residual @ residual),
        may_fall=problem.may_fall,
        pull=problem.target_products - weights @ products,
        novelty=novelty,
        own_target=weights * own_length,
        own_shapes=explained * own_length[:, None],
    )


def best_fit(problem: Problem) -> Fit:
    """Adds shapes greedily, letting the others shift after each, until none pays its cost."""
    fit = solve(problem, [0])
    for _ in range(min(MAX_SHAPES, len(problem.target) - 1)):
        larger = settle(problem, [*fit.chosen, int(fit.gains().argmax())])
        if fit.chi_square - larger.chi_square < SHAPE_COST:
            break
        fit = larger
    while len(fit.chosen) > 1:
        weakest = 1 + int(np.abs(fit.own_target[1:]).argmin())
        smaller = settle(problem, fit.chosen[:weakest] + fit.chosen[weakest + 1 :])
        if smaller.chi_square - fit.chi_square >= SHAPE_COST:
            break
        fit = smaller
    return fit


def settle(problem: Problem, chosen: list[int]) -> Fit:
    """Exchanges one shape at a time for as long as that helps."""
    fit = _solve_allowed(problem, chosen)
    for _ in range(MAX_EXCHANGES):
        if len(fit.chosen) == 1:
            break
        gains = fit.exchange_gains()[1:]
        slot, shape = divmod(int(gains.argmax()), gains.shape[1])
        if gains[slot, shape] < MIN_EXCHANGE_GAIN:
            break
        fit = _solve_allowed(problem, [*fit.chosen[: slot + 1], shape, *fit.chosen[slot + 2 :]])
    return fit


def _solve_allowed(problem: Problem, chosen: list[int]) -> Fit:
    fit = solve(problem, chosen)
    while not problem.may_fall and fit.heights[1:].min(initial=0) < 0:
        fit = without_slots(problem, fit, [1 + int(fit.own_target[1:].argmin())])
    return fit


def without_slots(problem: Problem, fit: Fit, slots: list[int]) -> Fit:
    """The fit less the shapes at these positions in its list. The constant stays."""
    kept = [shape for slot, shape in enumerate(fit.chosen) if slot == 0 or slot not in slots]
    return solve(problem, kept)


def fitted_cost(problem: Problem, fit: Fit) -> Floats:
    """The curve without its noise, as a logarithm that starts near 0."""
    level: Floats = fit.heights @ problem.catalogue.rises[fit.chosen]
    return np.log(np.maximum(level, float(problem.level.min()) / 2))
