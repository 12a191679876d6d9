"""What an architecture run found. Everything here is derived from the saved tables."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from vkbench.model.device import DeviceInfo
from vkbench.model.json_values import json_ready
from vkbench.model.notices import Notice
from vkbench.model.plots import Plot
from vkbench.model.views import Viewed, counted, value_columns
from vkbench.version import VERSION

Status = Literal["measured", "inconclusive", "unsupported", "failed"]
Source = Literal["measured", "derived", "driver"]
Better = Literal["higher", "lower"] | None
FORMAT = 1
ASPECT_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,59}")  # it names a file, too
_ALWAYS_WRITTEN = ("value", "unit", "low", "high", "source")
VAGUE = 3  # an interval whose ends are this many times apart makes its value a guess


@dataclass(frozen=True)
class Finding:
    value: float | str
    unit: str
    low: float | None = None  # None for a word, and on the open side of a bound
    high: float | None = None
    source: Source = "measured"
    meaning: str = ""  # one plain sentence
    better: Better = None  # None for a trait, which is only the same or different
    plot: str | None = None  # the name of the plot that shows it
    claim: float | None = None  # what the driver says of the same thing
    confidence: float | None = None  # of the edge that it came from, from 0 to 1
    shape: str | None = None  # the kernel that won a search
    warning: str | None = None  # why not to trust it
    basis: str | None = None  # what its interval rests on; docs/timing.md lists the words

    @property
    def is_bound(self) -> bool:
        """Whether it is known from one side only."""
        return (self.low is None) != (self.high is None)

    @property
    def is_in_doubt(self) -> bool:
        """Whether the value would mislead without its warning or its interval."""
        return bool(self.warning or (self.low and self.high and self.high > VAGUE * self.low))

    def to_json(self) -> dict[str, Any]:
        given = vars(self).items()
        return {
            key: each for key, each in given if each not in (None, "") or key in _ALWAYS_WRITTEN
        }


@dataclass(frozen=True)
class Reading:
    """What one aspect reads from its table."""

    findings: dict[str, Finding] = field(default_factory=dict)
    unknown: dict[str, str] = field(default_factory=dict)  # a finding it cannot tell, and why
    notes: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class AspectResult(Viewed):
    status: Status
    reason: str | None = None
    engine: str | None = None  # "kompute+native" where both ran
    seconds: float = 0.0
    findings: Mapping[str, Finding] = field(default_factory=dict)
    unknown: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    plots: tuple[Plot, ...] = ()
    source: Mapping[str, str] | None = None  # of a loaded aspect: its file and that file's hash

    _COLUMNS = ("finding", "value", "word", "unit", "low", "high", "source", "doubt", "meaning")

    def _headline(self) -> str:
        parts = counted(len(self.findings), "finding"), f"{len(self.unknown)} withheld"
        return f"{self.status}: {self.reason or ', '.join(parts)}"

    def _remarks(self) -> tuple[str, ...]:
        return self.notes

    def _rows(self) -> Iterator[dict[str, Any]]:
        for name, found in self.findings.items():
            doubt = (found.warning or "Its interval is wide.") if found.is_in_doubt else None
            figure = vars(found) | {"value": None} | value_columns(found.value)
            yield figure | {"finding": name, "doubt": doubt}
        for name, why in self.unknown.items():
            yield {"finding": name, "doubt": f"Cannot tell: {why}."}
        if not (self.findings or self.unknown):
            yield {"doubt": f"{self.status.capitalize()}: {self.reason}."}

    def to_json(self) -> dict[str, Any]:
        findings = {name: finding.to_json() for name, finding in self.findings.items()}
        document = {**vars(self), "findings": findings}
        # Only a loaded aspect's plots are saved: the others come from their tables again.
        if self.source:
            return document | {"plots": [asdict(plot) for plot in self.plots]}
        del document["plots"], document["source"]
        return document


@dataclass(frozen=True, repr=False)
class Report(Viewed):
    device: DeviceInfo
    aspects: Mapping[str, AspectResult]
    warnings: tuple[Notice, ...] = ()
    origin: Literal["vkbench", "archprobe", "csv"] = "vkbench"
    version: str = ""  # of the vkbench that measured
    started: str = ""  # ISO 8601
    settings: Mapping[str, Any] = field(default_factory=dict)
    shaders: Mapping[str, str] = field(default_factory=dict)  # hashes, by name
    pending: tuple[str, ...] = ()  # aspects that were asked for and have not run yet
    path: str | None = None  # the folder that it was read from or written to
    # The levels and the advice as JSON. They follow from the findings, once a run is drawn.
    derived: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    _COLUMNS = ("aspect", *AspectResult._COLUMNS)

    def _headline(self) -> str:
        statuses = Counter(each.status for each in self.aspects.values())
        parts = [f"{count} {status}" for status, count in statuses.items()]
        parts += [f"{len(self.pending)} pending"] * bool(self.pending)
        parts += [counted(len(self.warnings), "warning")] * bool(self.warnings)
        where = f", in {self.path}" if self.path else ""
        return f"{self.device.label}: {', '.join(parts) or 'no aspects'}{where}"

    def _rows(self) -> Iterator[dict[str, Any]]:
        for name, result in self.aspects.items():
            yield from ({"aspect": name, **row} for row in result._rows())

    def finding(self, aspect: str, name: str) -> Finding | None:
        return self.aspects[aspect].findings.get(name) if aspect in self.aspects else None

    def to_json(self) -> dict[str, Any]:
        """What report.json holds."""
        device = self.device.to_json()
        if self.origin != "vkbench":
            # No driver described an imported device, so the defaults must not pass for its limits.
            defaults = DeviceInfo("").to_json()
            device = {key: value for key, value in device.items() if value != defaults[key]}
        document = {
            "format": FORMAT,
            "vkbench": self.version or VERSION,
            "origin": self.origin,
            "started": self.started,
            "device": device,
            "aspects": {name: result.to_json() for name, result in self.aspects.items()},
            "pending": self.pending,
            **self.derived,
            "warnings": [asdict(warning) for warning in self.warnings],
            "settings": self.settings,
            "shaders": self.shaders,
        }
        return dict(json_ready(document))
