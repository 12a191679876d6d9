"""`fleet report`: finds the saved runs under some folders, and names each."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vkbench.fleets.reading import KINDS, read_row, result_files
from vkbench.fleets.record import JOBS, Record, folder_name, read_record
from vkbench.formats.folders import open_folder
from vkbench.model.errors import UsageError
from vkbench.reporting.fleet.model import Fleet, Row
from vkbench.reporting.fleet.writing import claim_summary, write_summary

MAX_RUNS = 5000  # a page of 5 MB
MAX_FOLDERS = 100_000  # to look through
_PASSED_OVER = re.compile(r"\.|__MACOSX$|earlier-\d{8}-\d{6}")  # the last holds replaced runs


def summarise_saved(paths: Sequence[Path], out: Path | str | None) -> Fleet:
    """Without `out`, a lone fleet's own summary is written again, and others get a new folder."""
    if not paths:
        raise UsageError("fleet report needs saved runs, or a folder that holds them")
    found: dict[Path, Path] = {}
    for path in paths:
        here = list(_search(path))
        if not here:
            raise UsageError(
                f"{path} holds no {' or '.join(KINDS)}; `vkbench report` and `vkbench heatmap` "
                "make those from other tools' files"
            )
        found |= {each.resolve(): each for each in here}
        if len(found) > MAX_RUNS:
            raise UsageError(f"these are over {MAX_RUNS:,} runs, the limit; name fewer folders")
    files = list(found.values())
    is_one_fleet = files == [paths[0] / JOBS]
    with open_folder(paths[0] if is_one_fleet and out is None else out, "fleet") as folder:
        claim_summary(folder)
        rows = [row for file, name in _names(files) for row in _rows(file, name, is_one_fleet)]
        if all(row.status == "unreadable" for row in rows):
            raise UsageError(str(rows[0].reason))
        command = read_record(paths[0]).command_line if is_one_fleet else ""
        return write_summary(rows, folder, command)


def rows_of_fleet(record: Record, folder: Path) -> list[Row]:
    rows = []
    for name, state in record.members.items():
        run, kind = folder / folder_name(name), record.words[0]
        results = [each for each in result_files(run) if KINDS[each.name] == kind]
        is_part = state.parts > 1
        row = read_row(results[0], name, is_part=is_part) if results else Row(name, kind, str(run))
        row = replace(row, model=row.model or state.model)
        if state.status != "done":
            status = "failed" if state.reason else "unfinished"
            row = replace(row, status=status, reason=state.reason or "the fleet was stopped")
        elif not (results or (is_part and not state.searched)):
            gone = f"its results are gone; remove {run} and resume the fleet"
            row = replace(row, status="unreadable", reason=gone)
        rows.append(row)
    return rows


def _search(path: Path) -> Iterator[Path]:
    """Each result file, and each fleet's record, which stands for the runs beneath it."""
    try:
        path.stat()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if path.is_file() and path.name in KINDS:
        yield path
    for count, (folder, inner, names) in enumerate(os.walk(path, followlinks=True)):
        if count > MAX_FOLDERS:
            raise UsageError(f"{path} has over {MAX_FOLDERS:,} folders; name those with the runs")
        inner[:] = sorted(each for each in inner if _may_hold_runs(Path(folder, each)))
        if JOBS in names and _is_fleet(Path(folder)):
            inner.clear()
            yield Path(folder, JOBS)
        else:
            yield from (Path(folder, name) for name in KINDS if name in names)
            if "tune.json" in names:  # whose row includes its finals
                inner[:] = [each for each in inner if each != "finals"]


def _may_hold_runs(folder: Path) -> bool:
    is_loop = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    return not (is_loop or _PASSED_OVER.match(folder.name))


def _is_fleet(folder: Path) -> bool:
    try:
        read_record(folder)
    except UsageError:
        return False
    return True


def _names(files: Sequence[Path]) -> list[tuple[Path, str]]:
    """Each folder's path from the one that holds them all."""
    folders = [Path(os.path.abspath(each.parent)) for each in files]  # noqa: PTH100 - keeps links
    if len({each.anchor for each in folders}) > 1:
        return list(zip(files, map(str, folders), strict=True))
    common = os.path.commonpath([each.parent for each in folders])
    names = [each.relative_to(common).as_posix() for each in folders]
    return list(zip(files, names, strict=True))


def _rows(file: Path, name: str, is_alone: bool) -> list[Row]:
    if file.name != JOBS:
        return [read_row(file, name)]
    rows = rows_of_fleet(read_record(file.parent), file.parent)
    return rows if is_alone else [replace(row, name=f"{name}/{row.name}") for row in rows]
