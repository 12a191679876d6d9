"""`--config`: each aspect's ranges and sensitivity, under our keys or ArchProbe's."""

import json
import math
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from vkbench.aspects.registry import ASPECTS, Catalog, find_aspect
from vkbench.formats.documents import is_number, read_object
from vkbench.model.errors import UsageError
from vkbench.model.notices import Notice
from vkbench.probe.aspect import Aspect

Config = dict[str, dict[str, float]]

_RANGES = {
    "DataSizeMax": "max_bytes",
    "NRegMin": "min_registers",
    "NRegMax": "max_registers",
    "NGrpMax": "max_workgroups",
}
# On a quiet curve ArchProbe calls a step of Threshold x Compensate a jump. These are its defaults.
_JUMP = {"Threshold": 10, "Compensate": 0.01}
# Our sweeps search, and so take no step size.
_ARCHPROBE_KEYS = (*_RANGES, *_JUMP, "NRegStep", "NGrpMin", "NGrpStep")


def read_config(
    source: Path | str | Mapping[str, Any], catalog: Catalog = ASPECTS
) -> tuple[Config, list[Notice]]:
    """The settings that differ from their defaults, and what could not be used as it stood."""
    where = "config" if isinstance(source, Mapping) else str(source)
    document = source if isinstance(source, Mapping) else read_object(Path(source))
    config: Config = {}
    unused, moved = [], []
    for name, section in document.items():
        try:
            aspect = find_aspect(name, catalog)
            given = _numbers(aspect, section)
            theirs, idle = _from_archprobe(aspect, given)
            values = {key: _nearest(aspect, key, value) for key, value in theirs.items()}
            moved += [f"{aspect.name}.{k} = {v:g}" for k, v in values.items() if v != theirs[k]]
            unused += [f"{aspect.name}.{key}" for key in idle]
            values |= {key: value for key, value in given.items() if key in aspect.settings}
            if changed := _changes(aspect, {**config.get(aspect.name, {}), **values}):
                config[aspect.name] = changed
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from None
    notices = []
    if unused:
        notices.append(Notice("config-unused", f"These keys have no effect: {', '.join(unused)}."))
    if moved:
        seen = f"ArchProbe's values were brought within vkbench's limits: {', '.join(moved)}."
        notices.append(Notice("config-limited", seen))
    return config, notices


def _numbers(aspect: Aspect, section: Any) -> dict[str, float]:
    if not isinstance(section, Mapping):
        raise UsageError(f"{aspect.name} should be an object of settings")
    known = {key.casefold(): key for key in (*aspect.settings, *_ARCHPROBE_KEYS)}
    for key, value in section.items():
        if key.casefold() not in known:
            close = get_close_matches(key.casefold(), known, n=1, cutoff=0.8)
            has = f"it has {', '.join(aspect.settings) or 'none'}"
            hint = f"did you mean {known[close[0]]}?" if close else has
            raise UsageError(f"{aspect.name} has no setting {key!r}; {hint}")
        if not is_number(value) or value < 0:
            shown = json.dumps(value, default=str)[:40]
            raise UsageError(f"{aspect.name}.{key} takes a number of 0 or more, not {shown}")
    return {known[key.casefold()]: value for key, value in section.items()}


def _from_archprobe(
    aspect: Aspect, given: Mapping[str, float]
) -> tuple[dict[str, float], list[str]]:
    """Our settings for ArchProbe's keys, and those of its keys that have none."""
    targets = {**_RANGES, **dict.fromkeys(_JUMP, "sensitivity")}
    used = [key for key in given if targets.get(key) in aspect.settings]
    values = {_RANGES[key]: float(round(given[key])) for key in used if key in _RANGES}
    if any(key in _JUMP for key in used):
        scale = math.prod(given.get(key, usual) / usual for key, usual in _JUMP.items())
        values["sensitivity"] = aspect.settings["sensitivity"].default * scale
    return values, [key for key in _ARCHPROBE_KEYS if key in given and key not in used]


def _nearest(aspect: Aspect, key: str, value: float) -> float:
    setting = aspect.settings[key]
    return min(setting.maximum, max(setting.minimum, value))


def _changes(aspect: Aspect, values: Mapping[str, float]) -> dict[str, float]:
    for key, value in values.items():
        if value != _nearest(aspect, key, value):
            span = f"{aspect.settings[key].minimum:.12g} to {aspect.settings[key].maximum:.12g}"
            raise UsageError(f"{aspect.name}.{key} takes {span}, not {value:.12g}")
    defaults = {key: setting.default for key, setting in aspect.settings.items()}
    merged = {**defaults, **values}
    for low in merged:
        high = low.replace("min_", "max_")
        if low.startswith("min_") and merged[low] >= merged.get(high, math.inf):
            raise UsageError(f"{aspect.name}.{low} should be less than its {high}")
    return {
        key: int(value) if value == int(value) else value
        for key, value in sorted(values.items())
        if value != defaults[key]
    }
