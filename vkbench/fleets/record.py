"""jobs.json: what a fleet was asked to do, and how far each of its devices has come."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from vkbench.fleets.members import Member, Reach
from vkbench.formats.documents import build, read_object
from vkbench.formats.folders import RUNS
from vkbench.model.errors import UsageError
from vkbench.model.shell import quoted
from vkbench.reporting.fleet.model import model_of
from vkbench.version import VERSION

FORMAT = 1
JOBS = "jobs.json"
COMMANDS = ("arch", "heatmap", "profile", "tune")
Status = Literal["done", "failed", "waiting"]
_MAX_SLUG_LENGTH = 60
_SOURCES = (".py", ".comp", ".glsl", ".hlsl", ".h")
_QUOTED_FILE = re.compile(r"""["']([\w./-]+\.(?:comp|glsl|hlsl|h|spv|npy))["']""")


@dataclass(frozen=True)
class State:
    place: str
    status: Status = "waiting"
    reason: str | None = None
    model: str = ""  # as `model_of` names it, once the device has answered
    # Of a tuning: who shares its search, in how many parts, and which of them it has searched.
    team: str = ""
    parts: int = 1
    searched: tuple[int, ...] = ()


@dataclass(frozen=True)
class Record:
    words: tuple[str, ...]
    directory: str
    reach: Reach
    inputs: Mapping[str, str] = field(default_factory=dict)
    used_dask: bool = False
    split: bool = False  # identical GPUs share a tuning
    members: Mapping[str, State] = field(default_factory=dict)  # by name

    @property
    def command_line(self) -> str:
        return " ".join(map(quoted, self.words))

    @property
    def is_finished(self) -> bool:
        return all(each.status == "done" for each in self.members.values())

    def to_text(self) -> str:
        return json.dumps({"format": FORMAT, "vkbench": VERSION, **asdict(self)}, indent=2) + "\n"


def read_record(folder: Path) -> Record:
    path = folder / JOBS
    document = read_object(path)
    if document.get("format") != FORMAT or "vkbench" not in document:
        raise UsageError(f"{path} is not the record of a fleet that vkbench {VERSION} can read")
    record: Record = build(Record, document, f"{path}: ")
    if not record.words or record.words[0] not in COMMANDS:
        raise UsageError(f"{path} names no command that a fleet runs")
    return record


def unfinished_folders() -> Iterator[tuple[Path, Record]]:
    """In runs/, the latest first."""
    for path in sorted(RUNS.glob(f"*/{JOBS}"), key=lambda each: -each.stat().st_mtime):
        try:
            record = read_record(path.parent)
        except UsageError:
            continue
        if not record.is_finished:
            yield path.parent, record


def folder_name(name: str) -> str:
    """Safe on every system. Where the name had to change, a hash keeps it apart from others."""
    slug = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:_MAX_SLUG_LENGTH]
    return name if slug == name else f"{slug}_{hashlib.sha256(name.encode()).hexdigest()[:4]}"


def file_hash(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return None


def input_hashes(words: Sequence[str], directory: Path) -> dict[str, str]:
    """Of each file that a word names, whole or in a list, of the record of a saved run, and of
    what a case or a shader names in quotes."""
    values = [word.partition("=")[2] if word.startswith("-") else word for word in words[1:]]
    names = [part for value in values for part in (value, *value.split(",")) if part]
    paths = [each for name in dict.fromkeys(names) for each in (name, f"{name}/report.json")]
    hashes: dict[str, str] = {}
    for name in paths:  # which grows
        if name not in hashes and (digest := file_hash(directory / name)):
            hashes[name] = digest
            if name.endswith(_SOURCES):
                text = (directory / name).read_text("utf-8", "replace")
                beside = (Path(name).parent / each for each in _QUOTED_FILE.findall(text))
                paths += map(os.path.normpath, beside)
    return hashes


def with_members(record: Record, found: Sequence[Member], folder: Path) -> Record:
    """Those found now, and those of earlier attempts that still have a folder."""
    reached = {each.place for each in found if each.device}
    faults = {each.place: each.fault for each in found}
    states = {}
    for name, state in record.members.items():
        was_only_a_place = not state.model and state.place in reached
        if (folder / folder_name(name)).is_dir() and not was_only_a_place:
            absent = faults.get(state.place) or "it was not found; attach it again"
            lost = replace(state, status="failed", reason=absent)
            states[name] = state if state.status == "done" else lost
    known = {state.place for state in states.values()}
    for each in found:
        if each.device and (each.name not in states or states[each.name].status != "done"):
            state, model = states.get(each.name, State(each.place)), model_of(each.device)
            states[each.name] = replace(state, status="waiting", reason=None, model=model)
        elif not each.device and each.place not in known:
            states[each.name] = State(each.place, "failed", each.fault)
    return replace(record, members=states)
