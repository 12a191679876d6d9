"""What `vkbench.compare` returns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from vkbench.model.findings import Better, Finding
from vkbench.model.json_values import json_ready
from vkbench.model.notices import Notice
from vkbench.model.views import Viewed, counted, value_columns
from vkbench.version import VERSION

FORMAT = 1
# The last three are for a word that changed, and for a finding that only one side has.
Verdict = Literal["same", "higher", "lower", "unclear", "different", "lost", "new"]
Effect = Literal["better", "worse"] | None


@dataclass(frozen=True)
class Input:
    letter: str  # A is the baseline
    path: str
    device: str
    driver: str


@dataclass(frozen=True)
class Entry:
    """One input's figure for one finding, and how it stands against the baseline's."""

    finding: Finding | None
    verdict: Verdict | None = None  # None for the baseline, and where neither has the finding
    change_percent: float | None = None
    effect: Effect = None
    reason: str | None = None  # why the finding is absent, or in doubt

    def to_json(self) -> dict[str, Any]:
        figures = {key: getattr(self.finding, key, None) for key in ("value", "low", "high")}
        return figures | {key: value for key, value in vars(self).items() if key != "finding"}


@dataclass(frozen=True)
class Row:
    group: str  # an aspect, or a heatmap's variant
    name: str
    unit: str
    better: Better
    entries: tuple[Entry, ...]  # one for each input

    @property
    def changed(self) -> bool:
        verdicts = {entry.verdict for entry in self.entries}
        return not verdicts.isdisjoint(("higher", "lower", "different", "lost"))


@dataclass(frozen=True)
class Figure:
    """One that the gate left out, or could not judge."""

    group: str
    name: str
    reason: str
    input: str = "A"  # the letter of the input that is the cause


@dataclass(frozen=True)
class Gate:
    guarded: int  # how many figures
    unguarded: tuple[Figure, ...]
    unjudged: tuple[Figure, ...]
    allow_unjudged: bool
    advice: tuple[str, ...]  # what to rerun


@dataclass(frozen=True, repr=False)
class Comparison(Viewed):
    kind: Literal["run", "heatmap", "profile", "tuning"]
    inputs: tuple[Input, ...]
    rows: tuple[Row, ...]
    warnings: tuple[Notice, ...] = ()
    fail_over: float | None = None
    failures: tuple[str, ...] = ()  # always empty without `fail_over`
    path: str | None = None  # the folder that it was written to
    gate: Gate | None = None  # with `fail_over`

    _COLUMNS = (
        *("group", "finding", "input", "value", "word", "unit", "low", "high"),
        *("verdict", "change_percent", "effect", "reason"),
    )

    def _headline(self) -> str:
        inputs = ", ".join(f"{each.letter} {each.device}" for each in self.inputs)
        gate = "" if self.fail_over is None else "passed; " if self.passed else "FAILED; "
        changed = sum(row.changed for row in self.rows)
        return f"{gate}{changed} of {counted(len(self.rows), 'figure')} changed; {inputs}"

    def _remarks(self) -> tuple[object, ...]:
        return (*self.failures, *self.warnings)

    def _rows(self) -> Iterator[dict[str, Any]]:
        for row in self.rows:
            for given, entry in zip(self.inputs, row.entries, strict=True):
                figure = entry.to_json()
                value = value_columns(figure.pop("value"))
                names = {"group": row.group, "finding": row.name, "input": given.letter}
                yield {**names, "unit": row.unit, **figure, **value}

    @property
    def passed(self) -> bool:
        return not self.failures

    def tally(self, index: int) -> dict[str, int]:
        """How many findings of one input got each verdict."""
        verdicts = (row.entries[index].verdict for row in self.rows)
        return dict(Counter(verdict for verdict in verdicts if verdict).most_common())

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "vkbench": VERSION,
            "kind": self.kind,
            "inputs": [
                {**asdict(each), "verdicts": self.tally(index)}
                for index, each in enumerate(self.inputs)
            ],
            "rows": [
                {**vars(row), "entries": [entry.to_json() for entry in row.entries]}
                for row in self.rows
            ],
            "warnings": [asdict(warning) for warning in self.warnings],
            "fail_over": self.fail_over,
            "failures": list(self.failures),
            "passed": self.passed,
            "gate": self.gate and json_ready(asdict(self.gate)),
        }
