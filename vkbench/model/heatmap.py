"""A sweep of contention and padding, whether measured here or read from a file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from vkbench.model.atomic_options import Variant
from vkbench.model.device import DeviceInfo
from vkbench.model.estimate import Estimate
from vkbench.model.notices import Notice
from vkbench.model.samples import Round
from vkbench.model.views import Viewed, counted

MAX_AXIS_VALUES = 32  # more would not be readable in one picture
MAX_SWEEPS = 36  # each operation in each pattern
MAX_CELLS = 10_000
NOT_REACHED = "the sweep ended before this cell"


@dataclass(frozen=True)
class Cell:
    """Throughput is in operations a microsecond. A blank cell has a reason instead."""

    contention: int
    padding: int
    throughput: float | None = None
    low: float | None = None
    high: float | None = None
    attempts_per_success: float | None = None
    flagged: bool = False  # every round was taken while the device ran slow
    reason: str | None = None
    failed: bool = False  # it was tried, and its check did not hold or the device failed
    rounds: tuple[Round, ...] = ()

    @property
    def is_firm(self) -> bool:
        """Whether a finding may rest on it: a lone sample may have been disturbed unseen."""
        samples = sum(len(each.times_ns) for each in self.rounds if not each.flagged)
        return not self.flagged and samples != 1

    @property
    def estimate(self) -> Estimate | None:
        if (value := self.throughput) is None:
            return None
        return Estimate(value, self.low or value, self.high or value)


@dataclass(frozen=True, repr=False)
class LayoutSweep(Viewed):
    """What a result.txt does not say is None, and its variant's memory is "unknown"."""

    device: str
    variant: Variant
    cells: tuple[Cell, ...]
    workgroup_size: int | None = None
    workgroups: int | None = None
    iterations: int | None = None
    engine: str | None = None
    timer: str | None = None

    _COLUMNS = (
        "variant",
        "contention",
        "padding",
        "throughput",
        "low",
        "high",
        "flagged",
        "reason",
    )

    def _headline(self) -> str:
        return f"{self.device}: {self.variant}, {counted(len(self.measured), 'cell')} in ops/us"

    def _rows(self) -> Iterator[dict[str, Any]]:
        return ({"variant": str(self.variant), **vars(cell)} for cell in self.cells)

    @cached_property
    def contentions(self) -> list[int]:
        return sorted({cell.contention for cell in self.cells})

    @cached_property
    def paddings(self) -> list[int]:
        return sorted({cell.padding for cell in self.cells})

    @cached_property
    def _by_layout(self) -> dict[tuple[int, int], Cell]:
        return {(cell.contention, cell.padding): cell for cell in self.cells}

    def cell(self, contention: int, padding: int) -> Cell:
        found = self._by_layout.get((contention, padding))
        return found or Cell(contention, padding, reason=NOT_REACHED)

    @property
    def measured(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.throughput is not None]

    @property
    def blanks(self) -> dict[str, list[Cell]]:
        """The cells of the grid that have no figure, by reason."""
        found: dict[str, list[Cell]] = {}
        for contention in self.contentions:
            for padding in self.paddings:
                if (cell := self.cell(contention, padding)).throughput is None:
                    found.setdefault(cell.reason or NOT_REACHED, []).append(cell)
        return found

    @property
    def launch_label(self) -> str:
        return f"workgroups ({self.workgroup_size or '?'}, 1) x {self.workgroups or '?'}"

    @property
    def iterations_label(self) -> str:
        return f"{self.iterations:,} iterations" if self.iterations else "iterations unknown"


@dataclass(frozen=True)
class Record:
    """What atomic_heatmap.json holds, less the findings, which follow from it."""

    sweeps: tuple[LayoutSweep, ...]
    device: DeviceInfo | None = None
    vkbench: str = ""  # the version that measured
    started: str = ""  # ISO 8601
    complete: bool = True
    shaders: Mapping[str, str] = field(default_factory=dict)  # hashes, by name
    warnings: tuple[Notice, ...] = ()
