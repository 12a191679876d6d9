"""A tuning's folder: tune.json, which a search resumes from, its table and its page."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vkbench.formats.documents import build, read_object
from vkbench.formats.folders import RUNS, OutputFolder
from vkbench.model.errors import UsageError
from vkbench.profiling.wording import format_time
from vkbench.tuning import wording
from vkbench.tuning.result import FORMAT, Trial, Tuning

DOCUMENT, TABLE, PAGE = FILES = "tune.json", "tune.csv", "tune.html"
MAX_ROWS_SHOWN = 50


def claim(folder: OutputFolder) -> None:
    """Without a tune.json, files of these names are somebody else's."""
    folder.expect(FILES, lambda _: (folder.path / DOCUMENT).is_file())
    folder.refuse_foreign("tuning")


def latest_folder(case: str) -> Path:
    saved = sorted(RUNS.glob(f"tune-*/{DOCUMENT}"), key=lambda each: -each.stat().st_mtime)
    for path in saved:
        if read_object(path).get("case") == case:
            return path.parent
    raise UsageError(f"{RUNS} holds no tuning of {case} to resume; give its folder as --out")


def earlier_trials(folder: Path, now: Tuning) -> Sequence[Trial]:
    """Of the same case on the same device, or none if the folder is new."""
    if not (path := folder / DOCUMENT).exists():
        return ()
    advice = "give --fresh to start again, or another --out"
    try:
        saved = read_object(path)
        if (saved.get("format"), saved.get("kind")) != (FORMAT, "tuning"):
            raise UsageError(f"{path} is not a tuning that this vkbench can read")
        trials: Sequence[Trial] = build(tuple[Trial, ...], saved.get("trials"), f"{path}/trials")
        device = build(Mapping[str, Any], saved.get("device"), f"{path}/device")
    except UsageError as error:
        raise UsageError(f"{error}; {advice}") from None
    here = now.device.to_json()
    differences = {
        "on another device or driver": any(
            device.get(key) != here[key] for key in ("name", "driver_version", "driver_info")
        ),
        "with another setting of --cold": saved.get("cold") != now.cold,
        "of another case, or before its code changed": saved.get("fingerprint") != now.fingerprint,
    }
    if other := next((words for words, differs in differences.items() if differs), None):
        raise UsageError(f"{folder} holds a tuning {other}; {advice}")
    return trials


def write_record(tuning: Tuning, folder: OutputFolder) -> None:
    """A line for each trial keeps thousands of them small and easy to search."""
    document = tuning.to_json()
    trials = ",\n".join(f"    {json.dumps(each)}" for each in document.pop("trials"))
    head = json.dumps(document, indent=2).removesuffix("\n}")
    folder.write({DOCUMENT: f'{head},\n  "trials": [\n{trials}\n  ]\n}}\n'})


def write_views(tuning: Tuning, folder: OutputFolder) -> None:
    from vkbench.formats.tables import table_csv
    from vkbench.reporting.templating import render

    timed = sorted((it for it in tuning.trials if it.time_ns), key=wording.rank)
    failed = [each for each in tuning.trials if each.status not in ("ok", "skipped")]
    failed.sort(key=lambda each: each.status == "refused")  # these say least of the shader
    page = render(
        "tune.html",
        tuning=tuning,
        timed=timed,
        failed=failed,
        most=MAX_ROWS_SHOWN,
        words=wording,
        format_time=format_time,
    )
    folder.write({TABLE: table_csv(tuning.to_frame()), PAGE: page})
