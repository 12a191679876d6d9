"""`vkbench.profile`: times a user's shader and says what limits it."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from vkbench.api.overlap import host_is_free
from vkbench.formats.saved_findings import load_findings
from vkbench.kernels.arguments import Values, constant_value, parse_amount
from vkbench.kernels.source import load_shader
from vkbench.measure.bench import DeviceBench, open_bench
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.model.notices import Notices
from vkbench.model.progress import Progress
from vkbench.model.target import Target
from vkbench.profiling import cautions, execution, roofs, trials
from vkbench.profiling.buffers import BufferArgument
from vkbench.profiling.launch import Plan, make_plan
from vkbench.profiling.output import figures_of, open_output, roofline_figure, write_files
from vkbench.profiling.result import BufferUse, KernelCounters, Profile
from vkbench.profiling.roofs import Precision, Work
from vkbench.profiling.trials import Trial
from vkbench.profiling.verdict import Facts, judge
from vkbench.profiling.workspace import Workspace
from vkbench.reporting.painter import Painter, open_painter

TIMING_SHARE = 0.25  # of the progress bar, where the ceilings are measured too


def profile(
    shader: Path | str | bytes,
    *,
    workgroups: int | Sequence[int] | None = None,
    threads: int | Sequence[int] | None = None,
    buffers: Sequence[BufferArgument] = (),
    push: Values | Mapping[str, Values] = (),
    spec: Mapping[Any, Values] | None = None,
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
        shader: A GLSL or SPIR-V file, or SPIR-V as bytes.
        workgroups: The grid: one to three counts.
        threads: The grid in threads instead, rounded up to whole workgroups.
        buffers: For each binding in rising order: a numpy array (which is never changed), a .npy
            file, or a size such as 4096, "64MiB" or "4KiB:zeros".
        push: The push constants, in order or by name.
        spec: Specialization constants by name or id. A list of values sweeps one of them.
        flops: Operations in one dispatch; an FMA counts as 2.
        bytes: Bytes that one dispatch loads from buffers and stores to them.
        precision: The roof for `flops`; by default the shader's commonest number type.
        arch: A saved run of this device, or the result of `vkbench.arch`.
        ceilings: Without `arch`, whether to measure the device's ceilings now.
        outputs: Whether to read back what one dispatch writes; by default, if an array was given.
        out: A folder for the JSON, the plots and the outputs. Without it nothing is written.
        target: The device, and the way to reach it.
        progress: Called with a label and the fraction that is done.
    """
    counts = parse_amount(flops, "--flops"), parse_amount(bytes, "--bytes")
    if precision is not None and precision not in get_args(Precision):
        raise UsageError(f"--precision takes {', '.join(get_args(Precision))}, not {precision!r}")
    # Loading seaborn takes about as long as all the measuring, so it starts first.
    has_roofline = all(counts) and (ceilings or arch is not None)
    with open_painter(int(out is not None and has_roofline)) as painter:
        plan = make_plan(
            load_shader(shader),
            workgroups=workgroups,
            threads=threads,
            buffers=buffers,
            push=push,
            spec={} if spec is None else spec,
        )
        buffer_bytes = sum(
            each.size_bytes for each in plan.inputs if each.slot.reads or each.slot.writes
        )
        if bytes and not buffer_bytes:
            raise UsageError("--bytes counts traffic to buffers, and the shader uses none")
        work = Work(*counts, precision or plan.launches[0].interface.precision, buffer_bytes)
        saved = arch if arch is None or isinstance(arch, Report) else load_findings(arch)
        if outputs is None:
            outputs = any(each.array is not None for each in plan.inputs)
        target = target or Target()
        if target.engine == "auto":  # only the native engine has the compiler's statistics
            target = replace(target, engine="native")
        painter.prepare(int(out is not None and plan.swept is not None))
        with open_output(out, plan.inputs, with_arrays=outputs) as folder, ExitStack() as device:
            bench = device.enter_context(open_bench(target))
            if not host_is_free(bench):
                painter.wait()
            result, report = _run(
                bench, plan, work, saved, ceilings, outputs, progress or _quiet, painter
            )
            figures = figures_of(result, roofs.roofs_for(report, work.precision))
            painter.begin(*figures.values())
            device.close()
            return result if folder is None else write_files(result, figures, folder, painter)


def _quiet(_label: str, _done: float) -> None:
    pass


def _run(
    bench: DeviceBench,
    plan: Plan,
    work: Work,
    saved: Report | None,
    ceilings: bool,
    outputs: bool,
    progress: Progress,
    painter: Painter,
) -> tuple[Profile, Report]:
    notices, measure_ceilings = bench.notices, saved is None and ceilings
    if saved:
        roofs.require_same_device(saved, bench.device, notices)
    share = TIMING_SHARE if measure_ceilings else 1.0
    tried = trials.admit(bench, plan)
    for notice in cautions.input_warnings(plan.inputs):  # now, since such a shader may never end
        notices.add(notice)
    trials.run_trials(bench, plan, tried, lambda label, done: progress(label, share * done))
    best, sweep = trials.choose(plan, tried, notices)
    launch, workspace = best.launch, Workspace(plan.inputs, trials.ROUNDS - 1)
    empty_grid_ns = execution.time_empty(bench, launch)
    if saved and host_is_free(bench):  # drawn while the counters are read
        place = roofs.locate(work, best.time_ns.value, saved, None)
        early = roofline_figure(plan.shader.name, place, roofs.roofs_for(saved, work.precision))
        painter.begin(*early.values())
    with trials.blaming(plan, launch):
        counters = execution.count_while_running(bench, launch, workspace, best.rounds[-1].timer)
        arrays = execution.read_back(bench, launch, workspace) if outputs else ({}, {})
    report = saved or Report(bench.device, {})
    source = (saved.path or "a run in memory") if saved else None
    if measure_ceilings:
        source = roofs.MEASURED_NOW
        report = roofs.measure_findings(
            bench, work, lambda label, done: progress(label, share + (1 - share) * done)
        )
    position = roofs.locate(work, best.time_ns.value, report, source)
    level = position.memory_level
    facts = Facts(
        time_ns=best.time_ns.value,
        empty_grid_ns=empty_grid_ns,
        workgroups=launch.workgroups,
        threads=launch.workgroups * launch.workgroup_threads,
        work=work,
        position=position,
        cached_share=roofs.cached_share(work, level, report) if level else 0.0,
        cores=roofs.trusted_number(report, "CoreCount", "cores"),
        lanes_per_core=roofs.trusted_number(report, "AluCount", "fp32_lanes_per_core"),
        counters=_trusted_counters(counters, best, notices),
        uses_shared_memory=launch.interface.shared_bytes > 0,
        flagged=best.flagged,
    )
    for notice in (
        *cautions.shape_warnings(launch, report, bench.device.subgroup_size),
        *cautions.spill_warnings(best.statistics),
        *cautions.sensor_warnings(counters),
    ):
        notices.add(notice)
    bench.gpu.note_sleep()
    progress("done", 1.0)
    constants = [each for each in launch.interface.constants if each.is_settable]
    return Profile(
        shader=plan.shader.name,
        shader_sha256=hashlib.sha256(plan.shader.module.code).hexdigest(),
        device=bench.device,
        engine=best.rounds[-1].engine,
        timer=best.rounds[-1].timer,
        workgroups=launch.grid,
        workgroup_size=launch.interface.workgroup_size,
        shared_bytes=launch.interface.shared_bytes,
        buffers=_buffer_uses(plan),
        push=plan.push,
        spec={each.label: constant_value(each) for each in constants},
        time_ns=best.time_ns,
        samples_ns=best.samples_ns,
        flagged=best.flagged,
        empty_grid_ns=empty_grid_ns,
        roofline=position,
        statistics=best.statistics,
        counters=counters,
        unavailable=_unavailable(bench, best, counters),
        verdict=judge(facts),
        sweep=sweep,
        warnings=tuple(notices),
        random_inputs=arrays[0],
        outputs=arrays[1],
    ), report


def _trusted_counters(counters: KernelCounters, best: Trial, notices: Notices) -> dict[str, float]:
    if doubt := cautions.distrust(counters, best.time_ns.value):
        notices.add(doubt)
    return {} if doubt else dict(counters.while_running)


def _buffer_uses(plan: Plan) -> tuple[BufferUse, ...]:
    return tuple(
        BufferUse(slot.binding, slot.name, each.size_bytes, each.origin, slot.reads, slot.writes)
        for each in plan.inputs
        for slot in [each.slot]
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
