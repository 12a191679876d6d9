"""What a fleet's summary holds."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from vkbench.model.device import DeviceInfo
from vkbench.model.estimate import Estimate
from vkbench.model.findings import Finding
from vkbench.model.notices import Notice
from vkbench.model.views import Viewed, counted
from vkbench.version import VERSION

FORMAT = 1
RAN_SLOW = "It was taken while the device ran slow."


def model_of(device: DeviceInfo) -> str:
    """One GPU in two makes of phone has other clocks and cooling, so those are two models."""
    product = device.platform.get("model")
    return f"{product}, {device.label}" if product else device.label


def time_figure(time_ns: Estimate, flagged: bool) -> Finding:
    time, doubt = time_ns.scaled(1e-3), RAN_SLOW if flagged else None
    return Finding(time.value, "us", time.low, time.high, better="lower", warning=doubt)


@dataclass(frozen=True)
class SharedSetting:
    """What one set of parameters loses to each device's own best, in percent of that time."""

    params: str  # as --params takes them
    worst_percent: float
    worst_low_percent: float
    worst_high_percent: float
    mean_percent: float
    worst_device: str
    loss_percent: Mapping[str, float]


@dataclass(frozen=True)
class Compromise:
    work: str
    devices: int
    settings: tuple[SharedSetting, ...] = ()  # the one that loses least comes first
    is_final: bool = False  # that one was a finalist everywhere, and so was timed with care
    reason: str | None = None  # why there is none


@dataclass(frozen=True)
class Outlier:
    figure: str
    value: float
    median: float  # of its group
    is_worse: bool | None  # None for a count or a size


@dataclass(frozen=True)
class Row:
    name: str
    kind: str  # the command that measured it
    path: str
    status: str = "done"  # or failed, unfinished, unreadable
    reason: str | None = None
    model: str = ""
    work: str = ""  # what was measured; rows are compared only where it is the same
    conditions: Mapping[str, str] = field(default_factory=dict)  # the driver, and the settings
    figures: Mapping[str, Finding] = field(default_factory=dict)  # the page's, by their titles
    facts: Mapping[str, float | str] = field(default_factory=dict)  # the CSV's; none in doubt
    warnings: tuple[Notice, ...] = ()
    view: str | None = None  # its own page or picture
    outliers: tuple[Outlier, ...] = ()
    unlike: Mapping[str, str] = field(default_factory=dict)  # conditions that most do not share
    times: Mapping[str, Estimate] = field(default_factory=dict, repr=False)  # of a tuning's trials
    finalists: frozenset[str] = field(default=frozenset(), repr=False)

    def to_json(self) -> dict[str, Any]:
        figures = {title: each.to_json() for title, each in self.figures.items()}
        document = asdict(replace(self, times={}, figures={}))
        del document["times"], document["finalists"]
        return {**document, "figures": figures}


@dataclass(frozen=True)
class Group:
    """Devices of one model that did the same work."""

    kind: str
    model: str
    work: str
    rows: tuple[Row, ...]
    # The median of each figure, with the lowest and the highest value as its ends.
    typical: Mapping[str, Finding] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "rows": [each.name for each in self.rows],
            "typical": {
                title: {"median": each.value, "min": each.low, "max": each.high, "unit": each.unit}
                for title, each in self.typical.items()
            },
        }


@dataclass(frozen=True, repr=False)
class Fleet(Viewed):
    groups: tuple[Group, ...]
    path: str  # the folder of the page and the CSV
    command: str = ""  # that the fleet ran
    compromises: tuple[Compromise, ...] = ()  # of tunings

    _COLUMNS = ("device", "command", "model", "work", "status", "reason", "driver", "outliers")

    @property
    def rows(self) -> tuple[Row, ...]:
        return tuple(row for group in self.groups for row in group.rows)

    @property
    def is_complete(self) -> bool:
        return all(row.status == "done" for row in self.rows)

    @property
    def tally(self) -> str:
        rows, models = self.rows, {group.model for group in self.groups} - {""}
        parts = [f"{count} {word}" for word, count in Counter(r.status for r in rows).items()]
        outliers = sum(bool(row.outliers) for row in rows)
        size = f"{counted(len(rows), 'device')} of {counted(len(models), 'model')}"
        return f"{size}: {', '.join(parts)}; {counted(outliers, 'outlier')}"

    def _headline(self) -> str:
        return f"{self.tally}, in {self.path}"

    def _columns(self) -> tuple[str, ...]:
        facts = dict.fromkeys(name for row in self.rows for name in row.facts)
        return (*self._COLUMNS, *facts, "warnings", "path")

    def _rows(self) -> Iterator[dict[str, Any]]:
        for row in self.rows:
            yield {
                **{name: getattr(row, name) or None for name in ("model", "work", "reason")},
                "device": row.name,
                "command": row.kind,
                "status": row.status,
                "driver": row.conditions.get("driver"),
                "outliers": "; ".join(each.figure for each in row.outliers) or None,
                "warnings": "; ".join(each.kind for each in row.warnings) or None,
                "path": row.path,
                **row.facts,
            }

    def to_json(self) -> dict[str, Any]:
        """What fleet.json holds."""
        return {
            "format": FORMAT,
            "vkbench": VERSION,
            "command": self.command,
            "path": self.path,
            "devices": [each.to_json() for each in self.rows],
            "groups": [each.to_json() for each in self.groups],
            "compromises": [asdict(each) for each in self.compromises],
        }
