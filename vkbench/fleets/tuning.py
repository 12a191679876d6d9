"""`fleet tune`: every device searches, and then all time one shortlist, so that each setting's
loss on each device is measured, and not taken from the search's few samples.

A team shares one search: identical GPUs where it is split, and otherwise one device alone.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from vkbench.files import require_writable, write_atomically
from vkbench.fleets.jobs import Job, Outcome
from vkbench.fleets.members import Member
from vkbench.fleets.reading_tuning import (
    DOCUMENT,
    FINALS,
    NO_WINNER,
    PAGE,
    SavedTuning,
    read_tuning,
)
from vkbench.fleets.running import Running
from vkbench.model.errors import UsageError
from vkbench.model.notices import log
from vkbench.reporting.fleet.compromise import ranked_settings

CANDIDATES = "candidates.json"
OWN_FINALISTS = 8  # of a team's search; as many as `tune` takes alone
COMPROMISES = 8  # that look best over all the searches
SHORTLIST = 24  # that every team times: a few seconds
_OF_THE_SEARCH = ("--budget", "--candidates", "--finalists")


def tune_fleet(running: Running, members: Sequence[Member]) -> None:
    """`members` are those that answered."""
    _form_teams(running, members)
    while searches := _search_jobs(running, members):
        _search(running, searches)
    lists = _shortlists(running)
    while jobs := _final_jobs(running, members, lists):
        running.run(jobs, lambda job, outcome: running.settle(job, _verdict(job, outcome)))
    for member in members:
        if (state := running.record.members[member.name]).status == "waiting":
            reason = NO_WINNER if state.parts > 1 and state.team not in lists else None
            running.note(member.name, status="failed" if reason else "done", reason=reason)


def _form_teams(running: Running, members: Sequence[Member]) -> None:
    """A team keeps the number of parts that it began with."""
    teams = defaultdict(list)
    for each in members:
        assert each.device
        alike = f"{running.record.members[each.name].model}, {each.device.driver}"
        teams[alike if running.record.split else each.name].append(each)
    sizes = {state.team: state.parts for state in running.record.members.values() if state.team}
    for team, own in teams.items():
        parts = sizes.get(team) or len({each.gpu for each in own})
        for each in (each for each in own if not running.record.members[each.name].team):
            running.note(each.name, team=team, parts=parts)


def _teams(running: Running) -> dict[str, list[str]]:
    teams = defaultdict(list)
    for name, state in running.record.members.items():
        if state.team:
            teams[state.team].append(name)
    return teams


def _able(running: Running, members: Sequence[Member], names: Sequence[str]) -> list[Member]:
    states = running.record.members
    return [each for each in members if each.name in names and states[each.name].status != "failed"]


def _search_jobs(running: Running, members: Sequence[Member]) -> dict[str, tuple[Job, int]]:
    """A part whose device failed goes to another of its team, in the next round."""
    jobs, states = {}, running.record.members
    for names in _teams(running).values():
        parts = states[names[0]].parts
        searched = {part for name in names for part in states[name].searched}
        left = [part for part in range(1, parts + 1) if part not in searched]
        able = sorted(_able(running, members, names), key=lambda it: len(states[it.name].searched))
        for member, part in zip(able, left, strict=False):
            job = running.job(member)
            share = [f"--part={part},{parts}"] * (parts > 1)
            jobs[member.name] = replace(job, words=(job.words[0], *share, *job.words[1:])), part
    return jobs


def _search(running: Running, jobs: Mapping[str, tuple[Job, int]]) -> None:
    def settle(job: Job, outcome: Outcome) -> None:
        name = job.member.name
        if _verdict(job, outcome).reason:
            running.settle(job, outcome)
        else:
            running.note(name, searched=(*running.record.members[name].searched, jobs[name][1]))

    for name, (job, _) in jobs.items():
        running.note(name, status="waiting")
        (job.folder / PAGE).unlink(missing_ok=True)
    running.run([job for job, _ in jobs.values()], settle)


def _verdict(job: Job, outcome: Outcome) -> Outcome:
    """The page is written last. A tuning with no winner has one too, and its row tells of that."""
    return Outcome(0) if (job.folder / PAGE).exists() else outcome


def _shortlists(running: Running) -> dict[str, list[Mapping[str, Any]]]:
    """By team: the settings that all time, and its own finalists."""
    searches = {team: _saved(running, names) for team, names in _teams(running).items()}
    params = {key: it for saved in chain(*searches.values()) for key, it in saved.params.items()}
    times = {
        team: found
        for team, saved in searches.items()
        if (found := {key: it for each in saved for key, it in each.times.items()})
    }
    if [each.parts for each in running.record.members.values() if each.team in times] == [1]:
        return {}  # a lone search has timed its own finalists
    own = {team: _finalists(searches[team]) for team in times}
    in_turn = [key for rank in zip_longest(*own.values()) for key in rank if key]
    likely = [each.params for each in ranked_settings(times)[:COMPROMISES]]
    shared = list(dict.fromkeys([*likely, *in_turn]))[:SHORTLIST]
    defaults = [saved.default for saved in chain(*searches.values()) if saved.default][:1]
    return {
        team: [params[key] for key in sorted({*shared, *own[team], *defaults}) if key in params]
        for team in times
    }


def _saved(running: Running, names: Sequence[str]) -> list[SavedTuning]:
    saved = []
    for name in (each for each in names if running.record.members[each].searched):
        try:
            saved.append(read_tuning(running.folder_of(name) / DOCUMENT))
        except UsageError as error:
            running.note(name, status="failed", reason=f"{error}; remove its folder, and resume")
    return saved


def _finalists(parts: Sequence[SavedTuning]) -> list[str]:
    """Each part's best comes first, since the GPU that searched it may have been a slow one."""
    times = {key: it.value for each in parts for key, it in each.times.items()}
    bests = sorted((each.best for each in parts if each.best in times), key=times.__getitem__)
    fastest = sorted(times, key=times.__getitem__)[:OWN_FINALISTS]
    return list(dict.fromkeys([*bests, *fastest]))


def _final_jobs(
    running: Running, members: Sequence[Member], lists: Mapping[str, Sequence[Mapping[str, Any]]]
) -> list[Job]:
    """For one GPU of each team that has not yet timed this very list."""
    jobs = []
    for team, listed in lists.items():
        names, text = _teams(running)[team], json.dumps({"candidates": listed}, indent=1) + "\n"
        folders = [running.folder_of(name) / FINALS for name in names]
        if any(_has_timed(each, text) for each in folders):
            continue
        if not (able := _able(running, members, names)):
            for name in (each for each in names if running.record.members[each].status == "done"):
                reason = "it was not there to time the others' finalists; attach it again"
                running.note(name, status="failed", reason=reason)
            continue
        for earlier in filter(Path.is_dir, folders):
            shutil.rmtree(earlier)
        jobs.append(job := _final_job(running.job(able[0]), len(listed)))
        require_writable(job.folder)
        write_atomically(job.folder / CANDIDATES, text)
        running.note(able[0].name, status="waiting")
    if jobs:
        log.info("Timing the finalists on %s.", ", ".join(job.member.name for job in jobs))
    return jobs


def _has_timed(folder: Path, candidates: str) -> bool:
    listed = folder / CANDIDATES
    return (folder / PAGE).exists() and listed.exists() and listed.read_text("utf-8") == candidates


def _final_job(job: Job, count: int) -> Job:
    command, *words = job.words
    kept = [
        word
        for before, word in zip(job.words, words, strict=False)
        if before not in _OF_THE_SEARCH and word.partition("=")[0] not in _OF_THE_SEARCH
    ]
    return replace(
        job,
        words=(command, f"--finalists={count}", *kept),
        folder=job.folder / FINALS,
        own_files={"--candidates": CANDIDATES},
    )
