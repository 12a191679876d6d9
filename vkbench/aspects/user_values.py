"""Checks what a user's file hands over, so that whatever is saved can be opened and drawn."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from vkbench.model.errors import UsageError
from vkbench.model.findings import ASPECT_NAME
from vkbench.model.plots import Curve, Plot, require_drawable
from vkbench.probe import Aspect, Finding, Reading

_hints = cache(get_type_hints)
_WORDS = {float: "a number", str: "text", bool: "True or False", NoneType: "None"}


def checked_aspect(given: object) -> Aspect:
    if isinstance(given, Aspect) and isinstance(given.needs, str):  # ("Name") lacks its comma
        given = replace(given, needs=(given.needs,))
    aspect: Aspect = _typed(Aspect, given, "Aspect")
    if not ASPECT_NAME.fullmatch(aspect.name):
        raise UsageError(f"a name is up to 60 letters, digits and _, unlike {aspect.name!r}")
    if not 0 < aspect.typical_seconds < math.inf:
        raise UsageError(f"{aspect.name}'s typical_seconds should be above 0")
    for key, setting in aspect.settings.items():
        if not setting.minimum <= setting.default <= setting.maximum:
            raise UsageError(f"the default of {aspect.name}.{key} lies outside its range")
    return aspect


def checked_reading(given: object, aspect: str) -> Reading:
    """Its plots take the aspect's name, so that none replaces another aspect's file."""
    reading: Reading = _typed(Reading, given, "read()")
    findings, unknown = {}, dict(reading.unknown)
    for name, found in reading.findings.items():
        if isinstance(found.value, str) or math.isfinite(found.value):
            plot = found.plot and f"{aspect}-{found.plot}"
            findings[name] = replace(_checked_finding(name, found), plot=plot)
        else:
            unknown[name] = "its samples give no finite value"
    names = [plot.name.casefold() for plot in reading.plots]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"two plots are called {name!r:.40}")
    plots = [_checked_plot(replace(each, name=f"{aspect}-{each.name}")) for each in reading.plots]
    return replace(reading, findings=findings, unknown=unknown, plots=plots)


def _checked_finding(name: str, found: Finding) -> Finding:
    """JSON has no infinity, so such an end of an interval is an open one."""
    low, high, claim, confidence = (
        each if each is not None and math.isfinite(each) else None
        for each in (found.low, found.high, found.claim, found.confidence)
    )
    is_measured = not isinstance(found.value, str) and found.source != "driver"
    if is_measured and low is None and high is None:
        raise UsageError(f"{name} has no interval; see estimated() and exact()")
    if low is not None and high is not None and low > high:
        raise UsageError(f"the interval of {name} runs backwards, from {low:g} to {high:g}")
    return replace(found, low=low, high=high, claim=claim, confidence=confidence)


def _checked_plot(plot: Plot) -> Plot:
    if isinstance(plot, Curve):  # an edge that was not found has no place
        plot = replace(plot, markers=[each for each in plot.markers if math.isfinite(each.value)])
    require_drawable(plot)
    return plot


def _typed(kind: Any, value: Any, where: str) -> Any:
    """`value` as the annotation `kind`, with numpy's and pandas' values as Python's own."""
    origin, inner = get_origin(kind), get_args(kind)
    value = value.item() if isinstance(value, np.generic) else value
    if origin in (Union, UnionType):
        for member in inner:
            if is_dataclass(member) and type(value) is member:
                return _typed(member, value, where)  # its own message names the field
            try:
                return _typed(member, value, where)
            except UsageError:
                continue
    elif isinstance(kind, type) and is_dataclass(kind) and isinstance(value, kind):
        given = {item.name: getattr(value, item.name) for item in fields(kind)}
        hints = _hints(kind)
        return kind(**{key: _typed(hints[key], given[key], f"{where}.{key}") for key in given})
    elif origin in (dict, Mapping) and isinstance(value, Mapping):
        return {str(key): _typed(inner[1], value[key], f"{where}[{key!r}]") for key in value}
    elif origin in (list, tuple, Sequence):
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
            gaps = (math.nan if each is None and inner[0] is float else each for each in value)
            items = [_typed(inner[0], each, f"{where}[{at}]") for at, each in enumerate(gaps)]
            return tuple(items) if origin is tuple else items
    elif kind is float and isinstance(value, int | float) and not isinstance(value, bool):
        return value
    elif kind is bool and isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    elif (
        (kind in (str, NoneType) and isinstance(value, kind))
        or (origin is Literal and isinstance(value, str) and value in inner)
        or (origin is Callable and callable(value))
    ):
        return value
    is_plain = isinstance(value, str | int | float | NoneType)
    shown = f"{value!r:.40}" if is_plain else f"of type {type(value).__name__}"
    raise UsageError(f"{where} is {shown}, and should be {_wanted(kind)}")


def _wanted(kind: Any) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType, Literal):
        return " or ".join(map(repr if origin is Literal else _wanted, inner))
    if origin:
        return {dict: "a dict", Mapping: "a dict", Callable: "a function"}.get(origin, "a list")
    return _WORDS.get(kind) or f"{'an' if kind.__name__[0] in 'AEIOU' else 'a'} {kind.__name__}"
