"""`vkbench.profile`: times a user's shader and says what limits it."""

import hashlib
from collections.abc import Mapping, Sequence, Sized
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, cast, get_args

from vkbench.api.overlap import host_is_free
from vkbench.device.readings import Counters
from vkbench.formats.saved_findings import load_findings
from vkbench.kernels.arguments import Values, constant_value, parse_amount
from vkbench.kernels.glsl import TargetEnv
from vkbench.measure.bench import DeviceBench, open_bench
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.model.json_values import json_params
from vkbench.model.progress import Progress
from vkbench.model.target import Target
from vkbench.profiling import cautions, execution, roofs, trials
from vkbench.profiling.case import Buffer, Case, Launch
from vkbench.profiling.case_file import CaseFunction, case_to_profile, is_case_file
from vkbench.profiling.data import BufferArgument, forget_digests
from vkbench.profiling.diagnosis import diagnose
from vkbench.profiling.flags import make_plans
from vkbench.profiling.launch import target_env_of
from vkbench.profiling.load import count_while_running
from vkbench.profiling.output import figures_of, open_output, roofline_figure, write_files
from vkbench.profiling.plan import Plan, Shaders, plan_case
from vkbench.profiling.result import BufferUse, KernelCounters, LaunchTime, Profile
from vkbench.profiling.roofs import Precision, Work
from vkbench.profiling.sweep import choose
from vkbench.profiling.trials import Trial
from vkbench.profiling.workspace import Workspace, flush_bytes
from vkbench.reporting.painter import Painter, open_painter

TIMING_SHARE = 0.25  # of the progress bar, where the ceilings are measured too
COLD_COUNTERS = "they need dispatches back to back, which are not cold"


def profile(
    shader: Path | str | bytes | Case | CaseFunction,
    *,
    workgroups: int | Sequence[int] | None = None,
    threads: int | Sequence[int] | None = None,
    buffers: Sequence[BufferArgument | Buffer] = (),
    push: Values | Mapping[str, Values] = (),
    spec: Mapping[Any, Values] | None = None,
    defines: Mapping[str, object] | None = None,
    includes: Sequence[Path | str] = (),
    target_env: TargetEnv | None = None,
    entry: str | None = None,
    subgroup_size: int | None = None,
    params: Mapping[str, Any] | None = None,
    cold: bool = False,
    check: bool = True,
    count: bool = True,
    flops: float | None = None,
    bytes: float | None = None,
    precision: Precision | None = None,
    arch: Path | str | Report | None = None,
    ceilings: bool = True,
    outputs: bool | None = None,
    out: Path | str | None = None,
    target: Target | None = None,
    progress: Progress | None = None,
) -> Profile:
    """Time a compute shader, and say what limits it.

    Args:
        shader: A GLSL or SPIR-V file, or SPIR-V as bytes. Or, in place of the next five
            arguments too: a case file, a Case, or a function that returns one.
        workgroups: The grid: one to three counts.
        threads: The grid in threads instead, rounded up to whole workgroups.
        buffers: For each binding in rising order: a numpy array (which is never changed), a .npy
            file, a size such as 4096, "64MiB" or "4KiB:zeros", or a Buffer or an Image.
        push: The push constants, in order or by name.
        spec: Specialization constants by name or id. A list of values sweeps one of them.
        defines: Macros by name; they override a case's own.
        includes: Folders for #include.
        target_env: The Vulkan to compile for; by default the device's.
        entry: The entry point, where it is not main.
        subgroup_size: The subgroup size to require of the compiler.
        params: Arguments for a case file's function, in place of its defaults.
        cold: Whether to empty the caches before each sample.
        check: Whether to hold outputs against `expect`, and a sweep's against each other.
        count: Whether to count the shader's work, by running an instrumented copy of it.
        flops: Operations in one dispatch, in place of the count; an FMA counts as 2.
        bytes: Bytes that one dispatch loads from buffers and stores to them, likewise.
        precision: The roof for `flops`; by default the shader's commonest number type.
        arch: A saved run of this device, or the result of `vkbench.arch`.
        ceilings: Without `arch`, whether to measure the device's ceilings now.
        outputs: Whether to read back what one dispatch writes; by default, if an array was given.
        out: A folder for the JSON, the plots and the outputs. Without it nothing is written.
        target: The device, and the way to reach it.
        progress: Called with a label and the fraction that is done.
    """
    forget_digests()
    counts = parse_amount(flops, "--flops"), parse_amount(bytes, "--bytes")
    if precision is not None and precision not in get_args(Precision):
        raise UsageError(f"--precision takes {', '.join(get_args(Precision))}, not {precision!r}")
    flags: dict[str, Any] = {"workgroups": workgroups, "threads": threads, "buffers": buffers}
    flags |= {"push": push, "spec": {} if spec is None else spec, "subgroup_size": subgroup_size}
    case, name, chosen = None, None, dict[str, Any]()
    if isinstance(shader, Case) or callable(shader) or is_case_file(shader):
        _refuse_beside_case({**flags, "entry": entry})
        case, name, chosen = case_to_profile(shader, params or {})
        counts = counts[0] or case.flops, counts[1] or case.bytes
    elif params:
        raise UsageError("--params is for a case file; give a shader --spec or -D")
    # Loading seaborn takes about as long as all the measuring, so it starts first.
    has_roofline = (count or all(counts)) and (ceilings or arch is not None)
    with open_painter(int(out is not None and has_roofline)) as painter, ExitStack() as device:
        saved = arch if arch is None or isinstance(arch, Report) else load_findings(arch)
        target = target or Target()
        if target.engine == "auto":  # only the native engine has the compiler's statistics
            target = replace(target, engine="native")
        bench = device.enter_context(open_bench(target))
        shaders = Shaders(target_env or target_env_of(bench.gpu), defines or {}, includes)
        if case:
            plans = [plan_case(case, shaders, name)]
        else:
            plans = make_plans(shaders.of(Launch(cast("Path", shader), 1, entry=entry)), **flags)
        plans = plans if check else [replace(each, expectations=()) for each in plans]
        inputs = plans[0].inputs
        buffer_bytes = sum(it.size_bytes for it in inputs if it.slot.reads or it.slot.writes)
        if counts[1] and not buffer_bytes:
            raise UsageError("--bytes counts traffic to buffers, and the shader uses none")
        work = Work(*counts, precision or "", buffer_bytes, cold)
        if outputs is None:
            outputs = any(each.array is not None for each in inputs)
        painter.prepare(int(out is not None and len(plans) > 1))
        with open_output(out, inputs, with_arrays=outputs) as folder:
            if not host_is_free(bench):
                painter.wait()
            result, report = _run(
                bench,
                plans,
                work,
                saved,
                ceilings,
                outputs,
                check,
                count,
                progress or _quiet,
                painter,
            )
            result = replace(result, params=json_params(chosen))
            figures = figures_of(result, roofs.roofs_for(report, result.roofline.precision))
            painter.begin(*figures.values())
            device.close()
            return result if folder is None else write_files(result, figures, folder, painter)


def _refuse_beside_case(arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        if value is not None and not (isinstance(value, Sized) and len(value) == 0):
            flag = "--" + name.replace("_", "-")
            raise UsageError(f"a case gives its own {name}, so leave {flag} out; see --params")


def _quiet(_label: str, _done: float) -> None:
    pass


def _run(
    bench: DeviceBench,
    plans: Sequence[Plan],
    work: Work,
    saved: Report | None,
    ceilings: bool,
    outputs: bool,
    check: bool,
    count: bool,
    progress: Progress,
    painter: Painter,
) -> tuple[Profile, Report]:
    notices, measure_ceilings = bench.notices, saved is None and ceilings
    if saved:
        roofs.require_same_device(saved, bench.device, notices)
    share = TIMING_SHARE if measure_ceilings else 1.0
    tried = trials.admit(bench, plans, flush_bytes(bench.device) * work.cold)
    for notice in cautions.input_warnings(plans[0].inputs):  # now, since it may never end
        notices.add(notice)
    trials.run_trials(bench, tried, lambda label, done: progress(label, share * done))
    best, sweep = choose(bench, tried, check=check)
    plan, launch, workspace = best.plan, best.launch, Workspace(best.plan, trials.ROUNDS - 1)
    empty_grid_ns, time_ns = execution.time_empty(bench, plan.launches), best.time_ns.value
    if saved and work.flops and work.bytes and host_is_free(bench):  # drawn meanwhile
        named = replace(work, precision=work.precision or launch.interface.precision)
        place = roofs.locate(named, time_ns, saved, None)
        early = roofline_figure(plan.name, place, roofs.roofs_for(saved, named.precision))
        painter.begin(*early.values())
    with execution.blaming(best.subject):
        counters = KernelCounters(Counters(unavailable={"counters": COLD_COUNTERS}))
        if not work.cold:
            counters = count_while_running(bench, workspace, best.rounds[-1].timer, time_ns)
        arrays = execution.read_back(bench, workspace) if outputs else ({}, {})
    doubt = cautions.distrust(counters, time_ns, empty_grid_ns)
    found = diagnose(
        bench,
        best,
        workspace,
        given=work,
        empty_grid_ns=empty_grid_ns,
        counters=KernelCounters() if doubt else counters,
        saved=saved,
        count=count,
        ceilings=ceilings,
        progress=lambda label, done: progress(label, share + (1 - share) * done),
    )
    report, assessment = found.report, found.assessment
    for notice in (
        *filter(None, [doubt]),
        *assessment.warnings,
        *cautions.shape_warnings(launch, report, bench.device.subgroup_size),
        *cautions.spill_warnings(best.statistics),
        *cautions.sensor_warnings(counters),
    ):
        notices.add(notice)
    bench.gpu.note_sleep()
    progress("done", 1.0)
    constants = [each for each in launch.interface.constants if each.is_settable]
    code = b"".join(each.shader.module.code for each in plan.launches)
    return Profile(
        shader=plan.name,
        shader_sha256=hashlib.sha256(code).hexdigest(),
        device=bench.device,
        engine=best.rounds[-1].engine,
        timer=best.rounds[-1].timer,
        workgroups=launch.grid,
        workgroup_size=launch.interface.workgroup_size,
        shared_bytes=launch.interface.shared_bytes,
        buffers=_buffer_uses(plan),
        push=launch.push_values,
        spec={each.label: constant_value(each) for each in constants},
        time_ns=best.time_ns,
        samples_ns=best.samples_ns,
        flagged=best.flagged,
        empty_grid_ns=empty_grid_ns,
        roofline=assessment.position,
        statistics=best.statistics,
        counters=replace(counters, unused=assessment.unused_counters),
        unavailable={**_unavailable(bench, best, counters), **found.unavailable},
        verdict=assessment.verdict,
        sweep=sweep,
        warnings=tuple(notices),
        launches=_launch_times(best),
        defines=launch.shader.compilation.defines if launch.shader.compilation else (),
        cold=work.cold,
        checked=bool(plan.expectations),
        counted=found.observed.counted,
        limits=assessment.facts.limits or (),
        occupancy=assessment.facts.occupancy,
        atomics_ns=found.observed.atomics_ns,
        random_inputs=arrays[0],
        outputs=arrays[1],
    ), report


def _buffer_uses(plan: Plan) -> tuple[BufferUse, ...]:
    return tuple(
        BufferUse(
            None if slot.kind == "address" else slot.binding,
            *(slot.name, each.size_bytes, each.origin, slot.reads, slot.writes),
            *(slot.set, slot.kind, each.key),
        )
        for each in plan.inputs
        for slot in [each.slot]
    )


def _launch_times(best: Trial) -> tuple[LaunchTime, ...]:
    parts = zip(best.plan.launches, best.launch_times_ns, best.all_statistics, strict=False)
    return tuple(
        LaunchTime(each.shader.name, each.grid, each.interface.workgroup_size, time_ns, statistics)
        for each, time_ns, statistics in parts
    )


def _unavailable(bench: DeviceBench, best: Trial, counters: KernelCounters) -> dict[str, str]:
    reasons = dict(counters.whole.unavailable)
    if counters.whole.counters and not counters.while_running:
        reasons["counters while it runs"] = (
            "the device cannot time itself, so the gaps between dispatches are not known"
            if counters.duty is None
            else f"it ran for only {counters.duty:.0%} of the time that they cover"
        )
    if "pipelineExecutableInfo" not in bench.device.features:
        reasons["compiler statistics"] = "the driver lacks VK_KHR_pipeline_executable_properties"
    elif bench.gpu.target.engine == "kompute":
        reasons["compiler statistics"] = "Kompute cannot ask for them; leave --engine out"
    elif not best.statistics:
        reasons["compiler statistics"] = "the driver gave none"
    return reasons
