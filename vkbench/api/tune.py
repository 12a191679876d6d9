"""`vkbench.tune`: searches a case's parameters for the fastest that give the right output."""

import hashlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from vkbench.formats.documents import is_number
from vkbench.formats.folders import NewFolder, OutputFolder, open_folder
from vkbench.formats.saved_findings import load_findings
from vkbench.kernels.glsl import TargetEnv
from vkbench.measure.bench import DeviceBench, open_bench
from vkbench.model.errors import DeviceLostError, UsageError
from vkbench.model.findings import Report
from vkbench.model.json_values import json_params, key_of
from vkbench.model.notices import Notice
from vkbench.model.progress import Progress
from vkbench.model.shell import quoted
from vkbench.model.target import Target
from vkbench.profiling.case_file import CaseFunction, CaseSource, case_source
from vkbench.profiling.cautions import input_warnings
from vkbench.profiling.data import forget_digests
from vkbench.profiling.launch import target_env_of
from vkbench.profiling.plan import Shaders
from vkbench.profiling.roofs import require_same_device
from vkbench.profiling.workspace import flush_bytes
from vkbench.tuning import output, wording
from vkbench.tuning.result import Best, Spending, Tuning, effects_of
from vkbench.tuning.run import SMALL_SPACE, Limits, Run
from vkbench.tuning.space import Params, Space, checked_space
from vkbench.tuning.suggestions import advised_numbers
from vkbench.tuning.trying import Candidate, Trier

DEFAULT_BUDGET_SECONDS = 60.0
# Enough to keep the worker's compilers busy, and few enough that the GPU does not doze meanwhile.
BATCHES = {"discrete": 24}
SMALL_BATCH = 4
SAVE_SECONDS, MAX_SAVING_SHARE = 1.0, 0.02


def tune(
    case: Path | str | CaseFunction,
    space: Mapping[str, Sequence[Any]] | None = None,
    *,
    budget: float | None = None,
    params: Params | None = None,
    exhaustive: bool = False,
    candidates: Sequence[Params] | None = None,
    part: tuple[int, int] | None = None,
    finalists: int | None = None,
    seed: int = 0,
    arch: Path | str | Report | None = None,
    cold: bool = False,
    defines: Mapping[str, object] | None = None,
    includes: Sequence[Path | str] = (),
    target_env: TargetEnv | None = None,
    timeout: float | None = None,
    fresh: bool = False,
    resume: bool = False,
    out: Path | str | None = None,
    target: Target | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Find the fastest parameters of a case among those that give the right output.

    Args:
        case: A case file, or a function from parameters to a Case, or to None if they are invalid.
        space: The values of each parameter; by default the file's SPACE.
        budget: Seconds for this call. By default 60, and no limit where all is to be tried.
        params: Parameters to hold at one value.
        exhaustive: Whether to try every combination, as is done for up to 256.
        candidates: Try only these sets of parameters, each of them from the space.
        part: As (2, 4): search only the second of four disjoint parts of the space.
        finalists: How many of the fastest to time again; by default up to 8, and the default.
        seed: Of the search's random choices.
        arch: A saved run of this device, whose advice says where to start.
        cold: Whether to empty the caches before each sample.
        defines: Macros by name; they override the case's own.
        includes: Folders for #include.
        target_env: The Vulkan to compile for; by default the device's.
        timeout: Seconds after which a candidate's first run counts as hung.
        fresh: Whether to forget the trials that `out` holds.
        resume: Whether to go on with this case's latest tuning in runs/, in place of `out`.
        out: A folder for the JSON, the table and the page. One that holds a tuning is resumed.
        target: The device, and the way to reach it.
        progress: Called with a label and the fraction that is done.
    """
    began = time.monotonic()
    _validate(budget, timeout, part, finalists, seed)
    if resume and fresh:
        raise UsageError("--resume goes on with a tuning, and --fresh forgets it; give one of them")
    forget_digests()
    source = case_source(case)
    subject = f"{source.path}: SPACE" if space is None else "space"
    source = source if space is None else replace(source, space=space)
    fixed = source.own(params or {})
    values = checked_space(source.space, fixed, subject)
    source.require_taken(values.values, "SPACE")
    only = None if candidates is None else [_in_space(each, values) for each in candidates]
    has_end = exhaustive or only is not None or values.size <= SMALL_SPACE
    budget = budget or (math.inf if has_end else DEFAULT_BUDGET_SECONDS)
    saved = arch if arch is None or isinstance(arch, Report) else load_findings(arch)
    if resume and (out is None or isinstance(out, NewFolder)):
        out = output.latest_folder(source.name)
    target = target or Target()
    if target.engine == "auto":  # only the native engine compiles in parallel
        target = replace(target, engine="native")
    with ExitStack() as stack:
        if folder := None if out is None else stack.enter_context(open_folder(out)):
            output.claim(folder)
        with open_bench(target) as bench:
            if saved:
                require_same_device(saved, bench.device, bench.notices)
            shaders = Shaders(target_env or target_env_of(bench.gpu), defines or {}, includes)
            trier = Trier(bench, shaders, flush_bytes(bench.device) * cold, timeout)
            batch = BATCHES.get(bench.device.kind, SMALL_BATCH)
            limits = Limits(began, budget, batch, part or (1, 1))
            run = Run(source, values, fixed, trier, limits, progress or (lambda *_: None))
            blank = _blank(source, values, run.default, shaders, bench, cold, seed)
            if folder and not fresh:
                run.resume(output.earlier_trials(folder.path, blank))
            with _saving(run, blank, folder):
                searching = time.monotonic()
                advised = advised_numbers(saved) if saved else {}
                exhausted = run.search(seed, advised, only, exhaustive)
                searched = time.monotonic() - searching, trier.compile_seconds, trier.run_seconds
                held = run.finals(finalists)
            bench.gpu.note_sleep()
            spent = Spending(time.monotonic() - began, *searched, run.tried)
            result = _concluded(
                replace(blank, exhausted=exhausted, seconds=spent), run, held, bench
            )
        if folder:
            result = replace(result, files=tuple(str(folder.path / it) for it in output.FILES))
            output.write_record(result, folder)
            output.write_views(result, folder)
    return result


def _validate(budget: Any, timeout: Any, part: Any, finalists: Any, seed: Any) -> None:
    for flag, seconds in (("--budget", budget), ("--timeout", timeout)):
        if seconds is not None and not (is_number(seconds) and 0 < seconds <= 7 * 24 * 3600 - 60):
            raise UsageError(f"{flag} takes seconds, above 0 and under a week, not {seconds!r}")
    if finalists is not None and not (type(finalists) is int and finalists >= 1):
        raise UsageError(f"--finalists takes a whole number, 1 or more, not {finalists!r}")
    if type(seed) is not int:
        raise UsageError(f"--seed takes a whole number, not {seed!r}")
    is_pair = isinstance(part, tuple | list) and [*map(type, part)] == [int, int]
    if part is not None and not (is_pair and 1 <= part[0] <= part[1]):
        raise UsageError(f"--part takes K,N with K from 1 to N, not {part!r}")


def _in_space(given: Params, space: Space) -> Params:
    """Parameters that are fixed may be left out."""
    fixed = {name: values[0] for name, values in space.values.items() if len(values) == 1}
    if not isinstance(given, Mapping):
        raise UsageError(f"a candidate maps each parameter to a value, unlike {given!r}")
    return space.own({**fixed, **given})


def _blank(
    source: CaseSource,
    space: Space,
    default: Candidate,
    shaders: Shaders,
    bench: DeviceBench,
    cold: bool,
    seed: int,
) -> Tuning:
    """The tuning before any trial."""
    parts = [source.code.encode(), repr([dict(shaders.defines), shaders.target_env]).encode()]
    if default.workspace:
        parts += [repr([each.size_bytes for each in default.plan.inputs]).encode()]
        for shader in (launch.shader for launch in default.plan.launches):
            parts += [shader.module.code, shader.source.read_bytes() if shader.source else b""]
        for notice in input_warnings(default.plan.inputs):
            bench.notices.add(notice)
    return Tuning(
        case=source.name,
        fingerprint=hashlib.sha256(b"\0".join(parts)).hexdigest()[:16],
        device=bench.device,
        space={
            name: [json_params({name: it})[name] for it in its]
            for name, its in space.values.items()
        },
        cold=cold,
        seed=seed,
    )


@contextmanager
def _saving(run: Run, blank: Tuning, folder: OutputFolder | None) -> Iterator[None]:
    """Now and then, and whatever ends the search, so that no trial is lost."""
    due = time.monotonic() + SAVE_SECONDS

    def save(*, now: bool = False) -> None:
        nonlocal due
        if folder and run.tried and (now or time.monotonic() > due):
            began = time.monotonic()
            output.write_record(replace(blank, trials=tuple(run.trials.values())), folder)
            folder.remove(
                [output.TABLE, output.PAGE]
            )  # an earlier call's would pass for this one's
            due = began + max(SAVE_SECONDS, (time.monotonic() - began) / MAX_SAVING_SHARE)

    run.on_trial = save
    try:
        yield
    except (KeyboardInterrupt, DeviceLostError) as stop:
        save(now=True)
        if folder and run.tried:
            hint = f"To resume, repeat the command with --out {quoted(folder.path)}"
            if isinstance(stop, DeviceLostError):
                stop.args = (f"{stop}. {hint}",)
            else:
                stop.add_note(hint)
        raise


def _concluded(tuning: Tuning, run: Run, held: Sequence[Candidate], bench: DeviceBench) -> Tuning:
    trials, best, ties = tuple(run.trials.values()), None, []
    if held:
        first, *others = (run.trials[key_of(each.params)] for each in held)
        case, time_ns = held[0].case, first.time_ns
        assert case and time_ns
        best = Best(
            first.params,
            time_ns,
            f"--params {quoted(wording.assignments(first.params))}",
            tuple(map(wording.setting_of, held[0].plan.launches)),
            case.flops and case.flops / time_ns.value,
            case.bytes and case.bytes / time_ns.value,
        )
        ties = [it.params for it in others if it.time_ns and it.time_ns.low <= time_ns.high]
    if wrong := [each for each in trials if each.status == "wrong"]:
        seen = f"{len(wrong):,} of the candidates gave a wrong output."
        cause = f"With {wording.assignments(wrong[0].params)}, {wrong[0].reason}."
        advice = "If that is only rounding, give the Case an rtol and an atol."
        bench.notices.add(Notice("wrong-candidates", seen, cause, advice))
    return replace(
        tuning,
        best=best,
        ties=tuple(ties),
        default=run.trials.get(key_of(run.default.params)),
        effects=effects_of(tuning.space, trials),
        trials=trials,
        finished=True,
        warnings=tuple(bench.notices),
    )
