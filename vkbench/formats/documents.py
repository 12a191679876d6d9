"""JSON files: reading one with a clear error, and turning its objects into dataclasses."""

import json
import math
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from vkbench.files import read_bytes
from vkbench.model.errors import UsageError
from vkbench.model.units import MIB

MAX_JSON_BYTES = 16 * MIB  # a whole run's report is about 0.2 MiB
_hints = cache(get_type_hints)


def read_object(path: Path) -> dict[str, Any]:
    content = read_bytes(path, MAX_JSON_BYTES)
    if not content.strip():
        raise UsageError(f"{path} is empty")
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid JSON ({error})") from None
    if not isinstance(document, dict):
        raise UsageError(f"{path} should hold one JSON object")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} stands twice in one object")
    return found


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def build(kind: Any, value: Any, where: str) -> Any:
    """`value` as the annotation `kind`. Keys that a dataclass lacks are passed over."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for member in inner:
            try:
                return build(member, value, where)
            except UsageError:
                continue
    elif isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        return _build_dataclass(kind, value, where)
    elif origin is Mapping and isinstance(value, dict):
        return {key: build(inner[1], item, f"{where}/{key}") for key, item in value.items()}
    elif origin is tuple and isinstance(value, list):
        return tuple(build(inner[0], item, f"{where}/{at}") for at, item in enumerate(value))
    elif origin is Sequence and isinstance(value, list):  # of a plot, whose gaps are saved as null
        return [
            math.nan
            if item is None and inner[0] is float
            else build(inner[0], item, f"{where}/{at}")
            for at, item in enumerate(value)
        ]
    elif kind is int and is_number(value) and value == int(value):
        return int(value)
    elif (
        kind is Any
        or (kind is float and is_number(value))
        or (kind in (str, bool, NoneType) and isinstance(value, kind))
        or (origin is Literal and value in inner)
    ):
        return value
    raise UsageError(f"{where} cannot be {json.dumps(value)[:40]}")


def _build_dataclass(kind: Any, value: dict[str, Any], where: str) -> Any:
    given = {}
    for item in fields(kind):
        if item.name in value:
            given[item.name] = build(
                _hints(kind)[item.name], value[item.name], f"{where}/{item.name}"
            )
        elif item.default is MISSING and item.default_factory is MISSING:
            raise UsageError(f"{where}/{item.name} is missing")
    return kind(**given)
