"""Advice for kernel authors. Each piece is a formula over this device's findings.

A piece whose inputs are missing, only bounded or in doubt is left out, never guessed.
"""

from collections.abc import Callable, Iterator

from vkbench.model.findings import Report
from vkbench.reporting.advice import atomics, choices, engines, memory, threads, tiles
from vkbench.reporting.advice.piece import Advice

__all__ = ["Advice", "advise"]

# After these warnings, speeds taken at different moments of a run cannot be set against each other.
_DISTURBANCES = ("busy", "clock-rose")
_RULES: tuple[Callable[[Report], Iterator[Advice]], ...] = (
    threads.workgroups,
    threads.registers,
    threads.occupancy_steps,
    threads.enough_occupancy,
    memory.accesses,
    memory.scattered,
    memory.far_parts,
    tiles.shared_tiles,
    tiles.matrix_tiles,
    tiles.cache_tiles,
    choices.image_or_buffer,
    choices.arithmetic,
    engines.dispatches,
    engines.placement,
    atomics.atomics,
)
_WEIGHING_SPEEDS = (
    tiles.shared_tiles,
    tiles.matrix_tiles,
    choices.image_or_buffer,
    choices.arithmetic,
    memory.scattered,
    engines.dispatches,
    engines.placement,
)


def advise(report: Report) -> list[Advice]:
    disturbed = any(notice.kind in _DISTURBANCES for notice in report.warnings)
    rules = (rule for rule in _RULES if not (disturbed and rule in _WEIGHING_SPEEDS))
    return [piece for rule in rules for piece in rule(report)]
