"""A device's facts as JSON, as a header for C or GLSL, and as a Python module."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

FORMAT = 1
PREFIX = "VKBENCH_"
MAX_INT = (1 << 31) - 1
_TITLE = "Written by `vkbench export`. A fact that is unknown or in doubt is left out."
_FREE_TEXT = ("device_name", "driver_name", "driver_info")

Value = float | str
Facts = Mapping[str, Value]


@cache
def export_schema() -> Any:
    return json.loads(files(__package__).joinpath("schemas", "export.schema.json").read_bytes())


def fact_schema(name: str) -> Any:
    patterns = export_schema()["patternProperties"].items()
    matching = (schema for pattern, schema in patterns if re.search(pattern, name))
    return export_schema()["properties"].get(name) or next(matching)


def as_json(document: Mapping[str, Any]) -> str:
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def as_python(facts: Facts) -> str:
    lines = [f"{name.upper()} = {value!a}{_unit(name, '#')}" for name, value in facts.items()]
    return "\n".join([f'"""{_TITLE}"""', "", *lines, ""])


def as_c(facts: Facts) -> str:
    return _header(facts, lambda macro, text: f'#define {macro} "{_c_escaped(text)}"')


def as_glsl(facts: Facts) -> str:
    """GLSL has no strings, so words are only flags, and names are comments."""
    return _header(
        facts, lambda macro, text: f"// {macro}: {re.sub(r'[^ -.0->A-Z_a-z]', '_', text)}"
    )


def _header(facts: Facts, write_text: Callable[[str, str], str]) -> str:
    guard = f"{PREFIX}DEVICE_H"
    lines = [f"// {_TITLE}", f"#ifndef {guard}", f"#define {guard}", *_macros(facts, write_text)]
    return "\n".join([*lines, "#endif", ""])


def _macros(facts: Facts, write_text: Callable[[str, str], str]) -> Iterator[str]:
    for name, value in facts.items():
        macro = PREFIX + name.upper()
        if not isinstance(value, str):
            suffix = "u" if isinstance(value, int) and value > MAX_INT else ""
            yield f"#define {macro} {value!r}{suffix}{_unit(name, '//')}"
            continue
        yield write_text(macro, value)
        if name not in _FREE_TEXT:  # #if cannot compare strings
            yield f"#define {macro}_{re.sub('[^A-Z0-9]+', '_', value.upper())} 1"


def _c_escaped(text: str) -> str:
    """A question mark too, since two of them start a trigraph."""
    return "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )


def _unit(name: str, comment: str) -> str:
    return f"  {comment} {unit}" if (unit := fact_schema(name).get("unit")) else ""
