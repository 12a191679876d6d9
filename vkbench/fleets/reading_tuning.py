"""One saved tuning: the times of its trials, and its row."""

import hashlib
import heapq
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vkbench.formats.documents import build, read_object
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError
from vkbench.model.estimate import Estimate
from vkbench.model.findings import Finding
from vkbench.model.notices import Notice
from vkbench.reporting.fleet.model import Row, model_of, time_figure
from vkbench.tuning.output import DOCUMENT, PAGE
from vkbench.tuning.result import FORMAT
from vkbench.tuning.wording import assignments

__all__ = ["DOCUMENT", "PAGE"]
FINALS = "finals"  # the folder, within a device's, in which it timed the fleet's shortlist
NO_WINNER = "no candidate ran and gave the right output"
MAX_TIMES = 512  # the fastest trials of each; slower ones make no compromise


@dataclass(frozen=True)
class _Head:
    case: str
    device: DeviceInfo
    space: Mapping[str, tuple[Any, ...]]
    cold: bool
    finished: bool
    warnings: tuple[Notice, ...]


@dataclass(frozen=True)
class SavedTuning:
    """A setting is named as --params takes it."""

    head: _Head
    tried: int
    times: Mapping[str, Estimate]
    params: Mapping[str, Mapping[str, Any]]  # of those in `times`, and the default, if in the space
    finalists: frozenset[str]
    best: str
    is_flagged: bool  # the best's time
    default: str


def read_tuning(file: Path) -> SavedTuning:
    document = read_object(file)
    if (document.get("format"), document.get("kind")) != (FORMAT, "tuning"):
        raise UsageError(f"{file} is not a tuning that this vkbench can read")
    try:
        return _tuning(document, build(_Head, document, f"{file}: "), str(file))
    except (KeyError, TypeError, AttributeError) as error:  # too many trials for `build`
        raise UsageError(f"{file} has a damaged trial ({error!r})") from None


def _tuning(document: Mapping[str, Any], head: _Head, where: str) -> SavedTuning:
    def key(trial: Mapping[str, Any] | None) -> str:
        params = trial["params"] if trial else {}
        return sys.intern(assignments({name: params[name] for name in head.space if params}))

    trials, default = document["trials"], document.get("default")
    timed = [each for each in trials if each["status"] == "ok"]
    kept = heapq.nsmallest(
        MAX_TIMES, timed, key=lambda each: (not each["finalist"], each["time_ns"]["value"])
    )
    times = {key(each): build(Estimate, each["time_ns"], f"{where}: time_ns") for each in kept}
    if any(not 0 < each.low <= each.value <= each.high for each in times.values()):
        raise UsageError(f"{where} has a time that cannot be true")
    params = {
        key(each): each["params"]
        for each in (*kept, *filter(None, [default]))
        if all(each["params"][name] in values for name, values in head.space.items())
    }
    best = key(document.get("best"))
    return SavedTuning(
        head,
        sum(each["status"] != "skipped" for each in trials),
        times,
        params,
        frozenset(key(each) for each in kept if each["finalist"]),
        best,
        any(each["flagged"] for each in kept if key(each) == best),
        key(default),
    )


def tuning_row(file: Path, row: Row, *, is_part: bool = False) -> Row:
    """The best of a part of a search says nothing of its device, and is not shown."""
    search = read_tuning(file)
    finals = file.parent / FINALS
    has_finals = (finals / PAGE).exists()
    saved, head = read_tuning(finals / DOCUMENT) if has_finals else search, search.head
    space = hashlib.sha256(repr(sorted(head.space.items())).encode()).hexdigest()[:8]
    view = finals / PAGE if is_part and has_finals else file.with_name(PAGE)
    row = replace(
        row,
        model=model_of(head.device),
        work=f"{head.case}{', cold' * head.cold} (space {space})",
        conditions={"driver": head.device.driver},
        figures={"Trials": Finding(search.tried, "")},
        facts={"trials": search.tried},
        warnings=tuple({each.kind: each for each in head.warnings + saved.head.warnings}.values()),
        view=str(view if view.exists() else file),
    )
    if not head.finished:
        return replace(row, status="unfinished", reason="its search was stopped")
    if is_part and not has_finals:
        return row
    if saved.best not in saved.times:
        return replace(row, status="failed", reason=NO_WINNER)
    time_ns = saved.times[saved.best]
    time = time_figure(time_ns, saved.is_flagged)
    facts = {
        "best_params": saved.best,
        **({} if time.is_in_doubt else {"time_ns": time_ns.value}),
        **row.facts,
    }
    return replace(
        row,
        figures={"Time": time, "Best": Finding(saved.best, ""), **row.figures},
        facts=facts,
        times=saved.times,
        finalists=saved.finalists,
    )
