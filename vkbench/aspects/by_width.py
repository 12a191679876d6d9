"""An experiment that is repeated at each wave width, where the device offers several.

Such a table has a `wave_width` column. A width of 0 stands for the only one of any other device,
whose jobs are not pinned and whose table lacks the column.
"""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from vkbench.model.device import DeviceInfo
from vkbench.probe import Reading, wave_widths

COLUMN = "wave_width"


def widths_to_try(device: DeviceInfo) -> tuple[int, ...]:
    return wave_widths(device) or (0,)


def width_column(width: int) -> dict[str, int]:
    return {COLUMN: width} if width else {}


def split_by_width(rows: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """Narrowest first."""
    if COLUMN not in rows or rows[COLUMN].isna().all():
        return {0: rows}
    return {int(width): rows[rows[COLUMN] == width] for width in sorted({*rows[COLUMN].dropna()})}


def width_label(label: str, width: int) -> str:
    return f"{label}, waves of {width}" if width else label


def read_each_width(
    table: pd.DataFrame, device: DeviceInfo, read: Callable[[pd.DataFrame, int], Reading]
) -> Reading:
    """Findings at the driver's default width keep their names, and the others end in `_at_N`."""
    parts = split_by_width(table)
    usual = device.subgroup_size if device.subgroup_size in parts else max(parts)
    whole = Reading()
    for width in sorted(parts, key=lambda each: each != usual):
        part = read(parts[width], width)
        suffix = "" if width == usual else f"_at_{width}"
        held = f" With waves held to {width}." if width else ""
        for name, found in part.findings.items():
            whole.findings[name + suffix] = replace(found, meaning=found.meaning + held)
        whole.unknown.update({name + suffix: why for name, why in part.unknown.items()})
        whole.notes.extend(part.notes)
    return whole
