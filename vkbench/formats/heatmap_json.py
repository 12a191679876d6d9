"""atomic_heatmap.json, and opening a saved sweep in either format."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vkbench.formats.documents import build, read_object
from vkbench.formats.result_txt import read_sweeps, require_within_limits
from vkbench.model.errors import UsageError
from vkbench.model.heatmap import Cell, LayoutSweep, Record

if TYPE_CHECKING:
    from vkbench.atomics.findings import Findings

FORMAT = 1
RECORD, RESULT_TXT = "atomic_heatmap.json", "result.txt"


def record_document(record: Record, findings: Sequence["Findings"]) -> dict[str, Any]:
    document = {"format": FORMAT, "unit": "operations/us", **asdict(record)}
    document["device"] = record.device and record.device.to_json()
    for sweep, found in zip(document["sweeps"], findings, strict=True):
        sweep["findings"] = found.to_json()
    return document


def source_file(path: Path) -> Path:
    """In a folder the JSON comes first: result.txt holds neither samples nor settings."""
    if not path.is_dir():
        return path
    for name in (RECORD, RESULT_TXT):
        if (path / name).is_file():
            return path / name
    raise UsageError(f"{path} holds neither {RECORD} nor {RESULT_TXT}")


def load_record(path: Path | str) -> Record:
    path = source_file(Path(path))
    if path.suffix.casefold() != ".json":
        return Record(tuple(read_sweeps(path)))
    document = read_object(path)
    version = document.get("format")
    if type(version) is int and version > FORMAT:
        raise UsageError(
            f"{path} has format {version}, and this vkbench reads format {FORMAT}; upgrade it"
        )
    if version != FORMAT or not document.get("sweeps"):
        raise UsageError(f"{path} is not a saved sweep, such as {RECORD}")
    record: Record = build(Record, document, f"{path}: ")
    require_within_limits(record.sweeps, path)
    for sweep in record.sweeps:
        _require_sound(sweep, path)
    return record


def load_sweeps(path: Path | str) -> list[LayoutSweep]:
    """From an atomic_heatmap.json, a result.txt, or a folder with either."""
    return list(load_record(path).sweeps)


def _require_sound(sweep: LayoutSweep, path: Path) -> None:
    if not sweep.cells:
        raise UsageError(f"{path} has a sweep with no cells")
    for cell in sweep.cells:
        if not _is_sound(cell) or sweep.cell(cell.contention, cell.padding) is not cell:
            raise UsageError(
                f"{path}: the cell of contention {cell.contention}, padding {cell.padding} "
                "stands twice, or has figures that cannot be true"
            )


def _is_sound(cell: Cell) -> bool:
    if min(cell.contention, cell.padding) < 1 or max(cell.contention, cell.padding) > 1 << 32:
        return False
    found = cell.estimate
    return found is None or 1e-30 < found.low <= found.value <= found.high < 1e30
