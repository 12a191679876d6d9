"""What a tuning found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from vkbench.model.device import DeviceInfo
from vkbench.model.estimate import Estimate
from vkbench.model.json_values import json_ready
from vkbench.model.notices import Notice
from vkbench.model.views import Viewed, counted
from vkbench.version import VERSION

FORMAT = 1
Status = Literal["ok", "wrong", "refused", "crashed", "skipped"]


@dataclass(frozen=True)
class Trial:
    params: Mapping[str, Any]
    status: Status
    time_ns: Estimate | None = None
    reason: str | None = None  # for any status but ok
    finalist: bool = False  # its time is from the interleaved rounds at the end
    flagged: bool = False  # the device ran slow in all of its rounds
    seconds: float = 0.0  # what trying it cost, with its share of compiling
    statistics: Mapping[str, float] = field(default_factory=dict)  # the driver's

    @property
    def value_ns(self) -> float:
        return self.time_ns.value if self.time_ns else float("inf")


@dataclass(frozen=True)
class Setting:
    """How to build and dispatch one launch of the winner."""

    shader: str
    defines: tuple[str, ...]
    spec: Mapping[str, Any]
    workgroups: tuple[int, ...]
    workgroup_size: tuple[int, ...]
    subgroup_size: int | None
    flags: str  # the same, as `vkbench profile SHADER` takes them


@dataclass(frozen=True)
class Best:
    params: Mapping[str, Any]
    time_ns: Estimate
    flags: str  # for `vkbench profile CASE`
    launches: tuple[Setting, ...]
    gflops: float | None = None
    gbps: float | None = None


@dataclass(frozen=True)
class Choice:
    """One value of a parameter, over the trials that had it."""

    value: Any
    tried: int
    best_ns: float | None  # None if none of them was ok


@dataclass(frozen=True)
class Effect:
    parameter: str
    loss: float  # the best time with its worst value, over the best with its best, less 1
    choices: tuple[Choice, ...]


@dataclass(frozen=True)
class Spending:
    """Seconds of one call."""

    total: float = 0.0
    searching: float = 0.0
    compiling: float = 0.0  # of the search
    running: float = 0.0  # of the search: the candidates' own dispatches
    trials: int = 0  # that this call tried


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Tuning(Viewed):
    case: str
    fingerprint: str  # of the case's code and its default shaders; a resumed search must share it
    device: DeviceInfo
    space: Mapping[str, Sequence[Any]]
    cold: bool
    seed: int
    best: Best | None = None  # None with no ok trial, and in a search that was cut off
    ties: tuple[Mapping[str, Any], ...] = ()  # finalists whose intervals overlap the best's
    default: Trial | None = None
    effects: tuple[Effect, ...] = ()  # the parameter that matters most comes first
    trials: tuple[Trial, ...] = ()  # in the order of trying
    exhausted: bool = False  # every candidate was tried
    finished: bool = False
    seconds: Spending = field(default_factory=Spending)
    warnings: tuple[Notice, ...] = ()
    files: tuple[str, ...] = ()

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(each.status for each in self.trials).most_common())

    def _columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for row in self._rows() for name in row))

    def _headline(self) -> str:
        tried = f"{counted(len(self.trials), 'trial')} of {self.case} on {self.device.label}"
        if not self.best:
            return f"no winner in {tried}"
        return f"{self.best.flags}: {self.best.time_ns.value / 1000:,.2f} us, the best in {tried}"

    def _rows(self) -> Iterator[dict[str, Any]]:
        for each in self.trials:
            time_ns = each.time_ns
            own = {
                "status": each.status,
                "time_ns": time_ns and time_ns.value,
                "low_ns": time_ns and time_ns.low,
                "high_ns": time_ns and time_ns.high,
                "finalist": int(each.finalist),
                "flagged": int(each.flagged),
                "reason": each.reason,
                **each.statistics,
            }
            params = {
                f"params.{name}" if name in own else name: value if _is_cell(value) else str(value)
                for name, value in each.params.items()
            }
            yield params | own

    def to_json(self) -> dict[str, Any]:
        data = {**asdict(self), "device": self.device.to_json(), "counts": self.counts}
        return {"format": FORMAT, "vkbench": VERSION, "kind": "tuning", **json_ready(data)}


def _is_cell(value: object) -> bool:
    return isinstance(value, int | float | str)


def effects_of(space: Mapping[str, Sequence[Any]], trials: Sequence[Trial]) -> tuple[Effect, ...]:
    """How much is lost by a value even when all other parameters are chosen to suit it."""
    effects = []
    for name, values in space.items():
        choices = []
        for value in values:
            its = [it for it in trials if it.params.get(name) == value and it.status != "skipped"]
            times = [each.time_ns.value for each in its if each.time_ns]
            choices.append(Choice(value, len(its), min(times, default=None)))
        is_varied = sum(each.tried > 0 for each in choices) > 1
        if is_varied and (bests := [each.best_ns for each in choices if each.best_ns]):
            effects.append(Effect(name, max(bests) / min(bests) - 1, tuple(choices)))
    return tuple(sorted(effects, key=lambda each: -each.loss))
