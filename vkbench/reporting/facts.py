"""A run as flat facts for a program, which sees no interval and no warning.

formats/schemas/export.schema.json names each fact, and says which finding or advice it is.
"""

import re
from collections.abc import Iterator
from dataclasses import asdict

from vkbench.aspects.levels import PATHS, memory_levels
from vkbench.formats.exports import FORMAT, Value, export_schema, fact_schema
from vkbench.model.findings import Report
from vkbench.model.units import MIB
from vkbench.reporting.advice import advise
from vkbench.reporting.rates import core_rates
from vkbench.reporting.trusted import clock_key, trusted, trusted_word

# For these, an interval of a factor of two leaves open which of two designs a chip has.
_DESIGN_ASPECTS = ("WarpSizeMethod", "CoreCount", "AluCount")
OPEN_RATIO = 2
DIGITS = 4  # no interval is narrower
_LEVEL_FACTS = {
    "bytes": (0, "size_bytes"),
    "latency_ns": (0, "latency_ns"),
    "read_gbps": (1, "read_gbps"),
}


def facts(report: Report) -> dict[str, Value]:
    """All that is known, without what is withheld, only a bound or in doubt."""
    return {name: _typed(name, value) for name, value in _candidates(report) if value is not None}


def _typed(name: str, value: Value) -> Value:
    if isinstance(value, str):
        return value
    return round(value) if fact_schema(name)["type"] == "integer" else float(f"{value:.{DIGITS}g}")


def _candidates(report: Report) -> Iterator[tuple[str, Value | None]]:
    yield from (("format", FORMAT), ("device_name", report.device.name))
    # An imported run's description holds defaults, not a driver's answers.
    told = asdict(report.device) if report.origin == "vkbench" else {}
    advice = {piece.name: piece.value for piece in advise(report)}
    special = {
        "warp_size": _warp_size(report),
        "clock_mhz": _settled(report, clock_key(report)),
        "heap_mib": told.get("heap_bytes", 0) // MIB or None,
    }
    for name, schema in export_schema()["properties"].items():
        if "finding" in schema:
            yield name, _settled(report, schema["finding"])
        elif "driver" in schema:
            yield name, told.get(schema["driver"]) or None
        elif "advice" in schema:
            yield name, advice.get(schema["advice"])
        elif name in special:
            yield name, special[name]
    for path, levels in memory_levels(report.aspects).items():
        for level in (each for each in levels if each.key.startswith("level")):
            for name, (aspect, finding) in _LEVEL_FACTS.items():
                key = f"{PATHS[path][aspect]}.{level.key}_{finding}"
                yield f"{path}_{level.key}_{name}", _settled(report, key)
            if level.far_part_of:
                yield f"{path}_{level.key}_far_part_of", int(level.far_part_of[5:])
    for pattern, schema in export_schema()["patternProperties"].items():
        result = report.aspects.get(schema.get("aspect", ""))
        for name in filter(re.compile(pattern).search, result.findings if result else ()):
            yield name, _settled(report, f"{schema['aspect']}.{name}")
    for rate in core_rates(report):
        if not rate.per_clock.is_in_doubt:
            yield f"{rate.name}_per_core_clock", rate.per_clock.value


def _settled(report: Report, key: str) -> Value | None:
    if found := trusted(report, key):
        is_open = key.startswith(_DESIGN_ASPECTS) and found.high >= OPEN_RATIO * found.low
        return None if is_open else found.value
    return trusted_word(report, key)


def _warp_size(report: Report) -> Value | None:
    """Unless the two methods contradict each other."""
    sizes = {_settled(report, f"WarpSizeMethod{method}.warp_size") for method in "AB"} - {None}
    return sizes.pop() if len(sizes) == 1 else None
