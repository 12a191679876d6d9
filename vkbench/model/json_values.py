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
    text = json.dumps(
        json_ready({name: _named(value) for name, value in params.items()}), default=str
    )
    return dict(json.loads(text))


def _named(value: Any) -> Any:
    return getattr(value, "__name__", value)  # a type or a function, whose text holds an address
