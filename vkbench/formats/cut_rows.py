"""Whether a table's last cell may be cut short. Only a file with no final line end raises that."""

import re
from collections.abc import Sequence
from itertools import pairwise

# Further decimals would move a number that has so many digits by under 0.1%.
ENOUGH_DIGITS = 4
_SHAPES = str.maketrans("123456789", "0" * 9)
_DECIMAL = re.compile(r"[-+]?(\d*)[.,](\d+)")
_EXPONENT = re.compile(r"[eE][-+]?\d\d+$")


def may_be_cut(cell: str, above: Sequence[str]) -> bool:
    """`above` is the rest of its column, which shows how this file writes its numbers."""
    cell, others = cell.strip(), {each.strip() for each in above}
    if not cell:
        return "" not in others
    if cell[-1] not in "0123456789.,+-" or _EXPONENT.search(cell):
        return bool(re.fullmatch(r"[\d.,]+[eE]", cell))  # anything else is a word, or has its unit
    shape, shapes = cell.translate(_SHAPES), {each.translate(_SHAPES) for each in others}
    rests = {other.removeprefix(shape) for other in shapes if other.startswith(shape)} - {""}
    if not (decimal := _DECIMAL.fullmatch(cell.rpartition(" ")[2])):
        # A whole number shows nothing by itself, unless its column only repeats a few values.
        return (bool(rests) or cell not in others) and not _continues_sweep(cell, above)
    if any(rest.strip("0") for rest in rests):  # an exponent, or a group of thousands
        return True
    before = re.match(r"[-+]?(\d*)", above[-1].strip()) if above else None
    if before and len(decimal[1]) < len(before[1]) - 1:  # as 1.2 of 1.2e+06 would be
        return True
    decimals = max((len(found[2]) for each in shapes if (found := _DECIMAL.match(each))), default=0)
    digits = len((decimal[1] + decimal[2]).lstrip("0"))
    return digits < ENOUGH_DIGITS and len(decimal[2]) != decimals


def _continues_sweep(cell: str, above: Sequence[str]) -> bool:
    """A rising column's next size: a power of two, or a step like those before it."""
    try:
        size, sizes = int(cell), [float(each) for each in above]
    except ValueError:
        return False
    steps = [after / before for before, after in pairwise([*sizes, size]) if before > 0]
    if len(steps) < 2 or min(steps) <= 1:
        return False
    return size.bit_count() == 1 or steps[-1] <= 1.01 * max(steps[:-1]) < 10
