"""Values as strict JSON holds them."""

import json
import math
from collections.abc import Mapping
from typing import Any


def json_ready(value: Any) -> Any:
    """Only what strict JSON holds: no tuples or numpy scalars, and null for NaN and infinity."""
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [json_ready(item) for item in value]
    if hasattr(value, "tolist"):  # an array, or one of its scalars
        return json_ready(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """A user's values, which may be any objects: those that JSON lacks become text."""
    return {name: _json_param(value) for name, value in params.items()}


def _json_param(value: Any) -> Any:
    if type(value) in (int, bool, str):
        return value
    if hasattr(value, "__name__"):  # a type or a function, whose text holds an address
        return value.__name__
    if isinstance(value, Mapping):
        return {str(key): _json_param(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_json_param(item) for item in value]
    if hasattr(value, "tolist"):
        return _json_param(value.tolist())
    is_odd = isinstance(value, float) and not math.isfinite(value)
    return str(value) if is_odd else json.loads(json.dumps(value, default=str))


def key_of(params: Mapping[str, Any]) -> str:
    """Equal for parameters as they are given and as they were saved."""
    return json.dumps(json_params(params), sort_keys=True)
