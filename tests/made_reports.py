"""Reports built by hand, shaped like a large desktop GPU and like a phone."""

import json
from dataclasses import replace
from itertools import product

import numpy as np

from vkbench.model.device import DeviceInfo
from vkbench.model.findings import AspectResult, Finding, Report
from vkbench.model.notices import Notice
from vkbench.model.plots import Axis, Curve, FittedLevel, Grid, Marker, Series
from vkbench.model.units import GIB, KIB, MIB
from vkbench.reporting.derived import with_derived

NASTY = '<script>alert(1)</script> $x_1$ & "q" \x07 =cmd 显卡'


def exact(value, unit, **extras):
    return Finding(value, unit, value, value, **extras)


def about(value, unit, spread=0.005, **extras):
    return Finding(value, unit, value * (1 - spread), value * (1 + spread), **extras)


def rate(value, unit="GB/s", **extras):
    return about(value, unit, better="higher", **extras)


def measured(*plots, **findings):
    if plots:
        findings = {name: replace(each, plot=plots[0].name) for name, each in findings.items()}
    return AspectResult("measured", None, "native", 0.5, findings, plots=plots)


def latency_curve(name, sizes, latencies, count=90):
    x = np.geomspace(sizes[0] / 16, sizes[-1] * 8, count)
    y = np.array(latencies)[np.searchsorted(sizes, x)]
    noisy = np.repeat(y, 3) * np.random.default_rng(0).normal(1, 0.03, 3 * count)
    edges = [x[0], *sizes, x[-1]]
    plateaus = [FittedLevel(*each) for each in zip(edges, edges[1:], latencies, strict=False)]
    flagged = [index == 20 for index in range(count)]
    series = Series("latency", x, y, flagged, np.repeat(x, 3), noisy, plateaus)
    markers = [Marker(f"level {n + 1}", s, s * 0.8, s * 1.15) for n, s in enumerate(sizes)]
    axes = Axis("working set", "B", log=True), Axis("latency", "ns")
    return Curve(name, "Latency of a dependent load", *axes, [series], markers)


def hierarchy(name, sizes, latencies, end="dram", mhz=None, count=90):
    findings = {"cache_levels": exact(len(sizes), "levels")}
    for number, latency in enumerate(latencies):
        key = f"level{number + 1}" if number < len(sizes) else end
        if number < len(sizes):
            findings[f"{key}_size_bytes"] = about(sizes[number], "B", 0.18)
        findings[f"{key}_latency_ns"] = about(latency, "ns", better="lower")
        if mhz:
            findings[f"{key}_latency_cycles"] = about(latency * mhz / 1000, "cycles")
    return measured(latency_curve(name, sizes, latencies, count), **findings)


def bandwidths(*rates, **more):
    keys = [*(f"level{number}" for number in range(1, len(rates))), "dram"]
    found = {f"{key}_read_gbps": rate(value) for key, value in zip(keys, rates, strict=True)}
    return measured(max_read_gbps=rate(rates[0]), **found, **more)


def atomic_grid():
    steps = [2**power for power in range(11)]
    cells = [[3e5 / (1 + c % 31) / p**0.2 for p in steps] for c in steps]
    cells[0][-1] = float("nan")
    axes = Axis("padding", "words"), Axis("contention", "threads")
    return Grid("atomics", "Atomic adds", *axes, Axis("rate", "ops/us", True), steps, steps, cells)


def roofline_sweep():
    x = [2.0**power for power in range(-2, 9)]
    levels = {"level 1": 32000, "level 2": 5500, "DRAM": 3100}
    series = [Series(name, x, [min(64000, r * v) for v in x]) for name, r in levels.items()]
    axes = Axis("intensity", "FLOP/B", True), Axis("throughput", "GFLOP/s", True)
    return Curve("roofline_sweep", "Throughput against intensity", *axes, series)


def desktop(name="Big GPU"):
    sizes = [240 * KIB, 24 * MIB, 50 * MIB]
    device = DeviceInfo(name, kind="discrete", driver_name="Maker", driver_info="580.1")
    aspects = {
        "WarpSizeMethodA": measured(warp_size=exact(32, "threads", claim=32)),
        "WarpSizeMethodB": measured(
            warp_size=exact(32, "threads", claim=64, meaning="Threads that run in lockstep.")
        ),
        "CoreCount": measured(cores=exact(132, "cores")),
        "AluCount": measured(
            fp32_lanes_per_core=exact(128, "lanes"),
            engines_per_core=exact(4, "engines"),
            clock_mhz=about(1980, "MHz"),
        ),
        "Occupancy": measured(
            resident_threads=exact(270336, "threads"), threads_per_core=exact(2048, "threads")
        ),
        "RegCount": measured(
            registers_per_thread=Finding(252, "registers", 250, 255),
            register_file=Finding("pooled", ""),
            registers_per_core=about(65536, "registers", 0.1),
            full_occupancy_registers=Finding(28, "registers", 24, 32),
        ),
        "Gflops": measured(fp32_gflops=rate(65600, "GFLOP/s"), fp16_gflops=rate(66600, "GFLOP/s")),
        "Instructions": measured(
            fp64_fma_gops=rate(33200, "GOP/s"), int32_fma_gops=rate(33400, "GOP/s")
        ),
        "Matrix": measured(fp16_matrix_gflops=rate(645000, "GFLOP/s")),
        "BufferVecWidth": measured(vector_width_words=exact(4, "words")),
        "BufferCacheHierarchyPChase": hierarchy("buffer", sizes, [24.2, 150, 273, 354], mhz=1980),
        "ImageCacheHierarchyPChase": hierarchy("image", sizes, [61, 190, 310, 392], mhz=1980),
        "ConstCacheHierarchyPChase": hierarchy("constant", [2 * KIB], [15, 55], "last", 1980),
        "BufferCachelineSize": measured(line_bytes=exact(128, "B"), sector_bytes=exact(32, "B")),
        "LocalMemBanks": measured(
            banks=exact(32, "banks"),
            latency_ns=about(15, "ns", better="lower"),
            shared_bytes=exact(48 * KIB, "B", source="driver"),
        ),
        "BufferBandwidth": bandwidths(32600, 5600, 4900, 3166, dram_write_gbps=rate(3100)),
        "ImageBandwidth": bandwidths(16500, 5400, 4700, 3050),
        "ConstMemBandwidth": measured(max_read_gbps=rate(21000)),
        "LocalMemBandwidth": measured(max_read_gbps=rate(33100)),
        "Transfer": measured(host_to_device_gbps=rate(55.1), device_to_host_gbps=rate(52.4)),
        "Roofline": replace(measured(), plots=(roofline_sweep(),)),
        "Atomics": measured(
            atomic_grid(),
            best_contention=exact(1024, "threads"),
            best_padding=exact(64, "words"),
            break_contention=exact(4, "threads"),
            settled_padding=exact(64, "words"),
            merge_contention=exact(32, "threads"),
        ),
    }
    device = replace(device, heap_bytes=80 * GIB)
    return Report(device, aspects, version="0.1.0", settings={"quick": False}, shaders={"a": "1"})


def phone():
    aspects = {
        "WarpSizeMethodA": measured(warp_size=Finding(128, "threads", None, 128)),
        "WarpSizeMethodB": measured(warp_size=exact(64, "threads")),
        "Gflops": measured(fp32_gflops=rate(890, "GFLOP/s")),
        "BufferCacheHierarchyPChase": hierarchy("buffer", [128 * KIB], [90, 190], "last"),
        "ImageCacheHierarchyPChase": hierarchy(
            "image", [KIB, 136 * KIB], [60, 110, 200], "last", count=16000
        ),
        "BufferBandwidth": measured(max_read_gbps=rate(96.3)),
        "ImageBandwidth": measured(max_read_gbps=rate(194.6)),
    }
    return Report(DeviceInfo("Small GPU"), aspects, origin="archprobe")


def half_finished(name=NASTY):
    whole = desktop(name)
    names = list(whole.aspects)
    aspects = {name: whole.aspects[name] for name in names[:7]}
    aspects["AluCount"] = AspectResult("inconclusive", "no step", unknown={"lanes": "no step"})
    aspects["Instructions"] = AspectResult("failed", f"the worker crashed: {name}")
    aspects["Matrix"] = AspectResult("unsupported", "the device lacks cooperativeMatrix")
    curve = latency_curve("odd/../name", [64 * KIB], [20, 90])
    curve = replace(curve, title=name, series=[replace(curve.series[0], label=name)])
    aspects["CoreCount"] = measured(curve, cores=exact(132, "cores", warning=name, meaning=name))
    warnings = (Notice("busy", "The GPU was busy.", name, "Close it and measure again."),)
    return replace(whole, aspects=aspects, pending=tuple(names[9:]), warnings=warnings)


def with_findings(report, aspect, **findings):
    """A copy with these findings replaced, or dropped where None."""
    merged = {**report.aspects[aspect].findings, **findings}
    kept = {name: finding for name, finding in merged.items() if finding}
    changed = replace(report.aspects[aspect], findings=kept)
    return replace(report, aspects={**report.aspects, aspect: changed})


def save_run(folder, report):
    folder.mkdir()
    (folder / "report.json").write_text(json.dumps(with_derived(report).to_json()), "utf-8")
    return folder


def save_heatmap(path, scale=1, device="Some GPU", workgroups=46, blank=None):
    lines = [f"1024,{workgroups}:{device}, contiguous_access: atomic_fa_relaxed"]
    for contention, padding in product((1, 2, 4, 8), (1, 2)):
        throughput = 0 if (contention, padding) == blank else scale * 9e4 * padding / contention
        lines.append(f"({contention}, {padding}, {throughput:.1f})")
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path
