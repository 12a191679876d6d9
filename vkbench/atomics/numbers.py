"""Throughputs as text. None of these has an exponent, which scripts and people misread."""

import math


def _places(value: float, digits: int) -> int:
    return digits - 1 - math.floor(math.log10(value)) if value > 0 else 0


def decimal(value: float, digits: int = 4) -> str:
    """For scripts: always a decimal point, and at least this many significant digits."""
    return f"{value:.{max(1, _places(value, digits))}f}"


def rounded(value: float, digits: int = 3) -> str:
    """For sentences, as in 59,200 and 1.25."""
    value = float(f"{value:.{digits}g}")
    return f"{value:,.{max(0, _places(value, digits))}f}"


def compact(value: float) -> str:
    """For a heatmap's cell, as in 498, 19.6k and 1.20M."""
    value = float(f"{value:.3g}")
    for scale, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= scale:
            return rounded(value / scale) + suffix
    return rounded(value, 3 if value >= 1 else 2)
