"""Numbers and findings in words, and how much room words take."""

import math
import re
import unicodedata
from dataclasses import replace

from vkbench.model.findings import Finding
from vkbench.model.units import format_bytes

DOUBT = "†"  # marks a figure in doubt
# What XML forbids or a terminal obeys: control codes, lone surrogates, direction overrides.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Glyph widths in ems of DejaVu Sans, the widest font that a viewer is likely to fall back on.
_WIDTHS = {
    **dict.fromkeys(" .,:;'|!ijlI·/", 0.32),
    **dict.fromkeys("ftr()[]-", 0.4),
    **dict.fromkeys("mwMW%@≤≥×–—…+=<>#&", 0.93),
}


def printable(text: object) -> str:
    return _UNPRINTABLE.sub(" ", str(text))


def format_number(value: float) -> str:
    """Whole numbers in full, others to three significant digits, and never an exponent."""
    if not math.isfinite(value):
        return str(value)
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{value:.{decimals}f}".rstrip("0").rstrip(".")


def format_quantity(value: float | str, unit: str) -> str:
    if isinstance(value, str):
        return value
    if unit in ("B", "bytes"):
        return format_bytes(value)
    if value == 1 and re.fullmatch("[a-z]{3,}s", unit):
        unit = unit[:-1]
    return f"{format_number(value)}{'' if unit in ('×', '%') else ' '}{unit}".strip()


def format_rate(value: float, unit: str) -> str:
    """A rate in GB/s, GFLOP/s or GOP/s, moved up to tera where that is shorter."""
    if value >= 1000 and unit.startswith("G"):
        return format_quantity(value / 1000, f"T{unit[1:]}")
    return format_quantity(value, unit)


def _other_end(finding: Finding) -> float | None:
    """The one end of a count's or a size's interval, where the value is not that end."""
    ends = [end for end in (finding.low, finding.high) if end is not None]
    return ends[0] if len(ends) == 1 and ends[0] != finding.value and not finding.better else None


def at_its_bound(finding: Finding) -> Finding:
    """For a place that shows no interval, where the value alone would pass for a measured one."""
    end = _other_end(finding)
    return finding if end is None else replace(finding, value=end)


def bound_sign(finding: Finding) -> str:
    """The sign that goes before a value known from one side only."""
    if not finding.is_bound or _other_end(finding) is not None:
        return ""
    return "≤ " if finding.low is None else "≥ "


def format_finding(finding: Finding) -> str:
    return bound_sign(finding) + format_quantity(finding.value, finding.unit)


def format_interval(finding: Finding) -> str:
    low, high = finding.low, finding.high
    write = format_bytes if finding.unit in ("B", "bytes") else format_number
    if (end := _other_end(finding)) is not None:
        return f"at {'most' if low is None else 'least'} {write(end)}"
    if low is None or high is None:
        return {"": "", "≤ ": "upper bound", "≥ ": "lower bound"}[bound_sign(finding)]
    if low == high:
        return "one pass" if finding.basis == "one pass" else "exact"
    if write(low) == write(high):
        return f"± {50 * (high - low) / abs(high or low):.1g}%"
    return f"{write(low)} to {write(high)}"


def text_width(text: str, size: float, *, bold: bool = False) -> float:
    """An estimate, on the generous side, in the units of `size`."""
    return sum(map(_glyph_width, text)) * size * (1.16 if bold else 1)


def shorten(text: str, width: float, size: float, *, bold: bool = False) -> str:
    text = printable(text)
    if text_width(text, size, bold=bold) <= width:
        return text
    return _fitting(text, width - size, size, bold).rstrip() + "…"


def wrap(text: str, width: float, size: float, *, bold: bool = False, limit: int = 4) -> list[str]:
    """At most `limit` lines that fit the width. A word too long for a line is cut."""
    rest, lines = printable(text).strip(), list[str]()
    while len(lines) < limit - 1 and len(line := _fitting(rest, width, size, bold)) < len(rest):
        if " " in rest[: len(line) + 1]:
            line = rest[: len(line) + 1].rpartition(" ")[0]
        lines.append(line.rstrip(" ·"))
        rest = rest[len(line) :].lstrip(" ·")
    return [*lines, shorten(rest, width, size, bold=bold)] if rest else lines


def _fitting(text: str, width: float, size: float, bold: bool) -> str:
    used = 0.0
    for count, glyph in enumerate(text):
        used += text_width(glyph, size, bold=bold)
        if used > width:
            return text[: max(count, 1)]
    return text


def _glyph_width(glyph: str) -> float:
    if glyph in _WIDTHS:
        return _WIDTHS[glyph]
    if unicodedata.east_asian_width(glyph) in "WF":
        return 1.1
    return 0.72 if glyph.isupper() else 0.6 if glyph.islower() else 0.64
