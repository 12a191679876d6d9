"""ArchProbe's tables in our columns, so that our readers draw their own conclusions from them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from vkbench.analysis.row_scatter import row_margin

Device = Mapping[str, Any]

_CHASE = ("range (byte)", "stride (byte)", "niter", "t (us)")
_BANDWIDTH = ("range (byte)", "t (us)", "bandwidth (gbps)")
COLUMNS: dict[str, tuple[str, ...]] = {
    "WarpSizeMethodA": ("nthread", "nascend"),
    "WarpSizeMethodB": ("nthread", "time (us)"),
    "Gflops": ("float width (bit)", "ncomp", "niter", "t (us)"),
    "RegCount": ("nthread", "ngrp", "nreg", "niter", "t (us)"),
    "BufferVecWidth": ("size (byte)", "niter", "t (us)"),
    "BufferCachelineSize": ("nthread", "stride (byte)", "pitch (byte)", "niter", "t (us)"),
    "ImageCachelineSize": ("nthread", "dim (x/y)", "niter", "t (us)"),
    "BufferCacheHierarchyPChase": _CHASE,
    "ImageCacheHierarchyPChase": _CHASE,
    "BufferBandwidth": _BANDWIDTH,
    "ImageBandwidth": _BANDWIDTH,
    "ConstMemBandwidth": _BANDWIDTH,
    "LocalMemBandwidth": _BANDWIDTH,
}
# ArchProbe's Gflops kernel: workgroups for each core, and operations in a thread's iteration.
_GFLOPS_GROUPS_PER_CORE = 64
_GFLOPS_OPERATIONS = 1024
_TEXEL_BYTES = 16
_MAY_BE_ZERO = ("dim (x/y)", "pitch (byte)")
# Where a finding is one row's figure: that figure, and the column along which it is partly flat.
# The other tables are read by the changepoint detectors, which judge their noise themselves.
_FIGURES: dict[str, tuple[str, str | None]] = {
    "Gflops": ("t (us)", "ncomp"),
    "BufferVecWidth": ("t (us)", None),  # so few widths have no flat stretch, only a repeated row
    **{
        name: ("bandwidth (gbps)", "range (byte)")
        for name, columns in COLUMNS.items()
        if columns == _BANDWIDTH
    },
}


def convert(name: str, frame: pd.DataFrame, device: Device) -> pd.DataFrame:
    """`frame` has the aspect's COLUMNS; `device` is the Device section of ArchProbe's report."""
    frame = frame.reset_index(drop=True)
    positive = [column for column in frame if column not in _MAY_BE_ZERO]
    frame = frame[(frame[positive] > 0).all(axis="columns")]
    if frame.empty:
        return _remark("inconclusive", "ArchProbe's table has no measurements")
    table = _CONVERTERS[name](frame, device)
    margin = _margin(frame, *_FIGURES[name]) if name in _FIGURES else None
    return table if margin is None else table.assign(margin=margin)


def _margin(frame: pd.DataFrame, figure: str, along: str | None) -> float | None:
    """From all rows that differ in nothing else, also those that the conversion drops."""
    same = [column for column in frame if column not in (figure, along, "t (us)")]
    ordered = frame.sort_values(along, kind="stable") if along else frame
    logs = np.log(ordered[figure])
    differences = (logs.groupby([ordered[column] for column in same]) if same else logs).diff()
    # Without a flat stretch, rows are only compared with one another, and none is a figure itself.
    return row_margin(differences.dropna(), len(frame) if along else 1)


def convert_latency(sizes_bytes: Sequence[float], latencies_ns: Sequence[float]) -> pd.DataFrame:
    """A plain curve of latency against size, as a BufferCacheHierarchyPChase table."""
    times_us = pd.Series(np.asarray(latencies_ns, float) / 1000)
    return _samples("chase", times_us, size_bytes=np.asarray(sizes_bytes, float), engine="csv")


def _remark(series: str, text: str) -> pd.DataFrame:
    return pd.DataFrame({"series": [series], "note": [text], "engine": ["archprobe"]})


def _samples(
    series: Any, times_us: pd.Series, iterations: Any = 1, work: Any = 1, **columns: Any
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "series": series,
            "engine": "archprobe",
            **columns,
            "measurement": times_us.index + 1,
            "work_per_iteration": work,
            "iterations": iterations,
            "time_ns": times_us * 1000,
            "base_iterations": 0,
            "base_time_ns": 0.0,
            "slowdown": 1.0,
            "flagged": 0,
            "timer": "gpu",
        }
    )


def _calibrated(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the leading rows in which ArchProbe searched for its iteration count."""
    return frame[frame["niter"] == frame["niter"].mode().iloc[-1]]


def _tickets(frame: pd.DataFrame, _: Device) -> pd.DataFrame:
    broken = frame[frame["nascend"] < frame["nthread"]]
    if broken.empty:
        return _remark("inconclusive", "the run of ascending tickets never broke")
    thread = broken["nascend"].iloc[0]
    return pd.DataFrame(
        {"series": ["breaks"], "thread": thread, "workgroups": 1, "engine": "archprobe"}
    )


def _warp_timing(frame: pd.DataFrame, _: Device) -> pd.DataFrame:
    # Its calibration rows differ only in an iteration count that the table leaves out.
    frame = frame.drop_duplicates("nthread", keep="last")
    return _samples("full_chip", frame["time (us)"], workgroup_size=frame["nthread"])


def _gflops(frame: pd.DataFrame, device: Device) -> pd.DataFrame:
    threads, cores = device.get("LogicThreadCount"), device.get("SmCount")
    if not threads or not cores:
        why = "counting operations needs the Device section of ArchProbeReport.json"
        return _remark("inconclusive", why)
    frame = frame.drop_duplicates(["float width (bit)", "ncomp"], keep="last")
    widths = frame["ncomp"].astype(int)
    return _samples(
        "fp" + frame["float width (bit)"].astype(int).astype(str),
        frame["t (us)"],
        frame["niter"],
        threads * cores * _GFLOPS_GROUPS_PER_CORE * _GFLOPS_OPERATIONS,
        vector_width=widths,
        shape="vectors of " + widths.astype(str),
        stage="trial",
    )


def _registers(frame: pd.DataFrame, _: Device) -> pd.DataFrame:
    frame = _calibrated(frame)
    alone, crowded = frame[frame["ngrp"] == 1], frame.loc[frame["ngrp"] > 1, "nreg"]
    waves = frame[frame["nreg"].isin(crowded)]
    parts = [
        _samples(
            "spill", alone["t (us)"], alone["niter"], alone["nreg"], live_values=alone["nreg"]
        ),
        _samples(
            "waves",
            waves["t (us)"],
            waves["niter"],
            live_values=waves["nreg"],
            workgroups=waves["ngrp"],
        ),
    ]
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def _vec_width(frame: pd.DataFrame, device: Device) -> pd.DataFrame:
    frame = _calibrated(frame)
    sizes = frame["size (byte)"]
    work = sizes * (device.get("LogicThreadCount") or 1)
    return _samples("read", frame["t (us)"], frame["niter"], work, width_words=sizes / 4)


def _buffer_line(frame: pd.DataFrame, _: Device) -> pd.DataFrame:
    frame = _calibrated(frame)
    return _samples("pairs", frame["t (us)"], frame["niter"], 2, hop_bytes=frame["stride (byte)"])


def _image_line(frame: pd.DataFrame, _: Device) -> pd.DataFrame:
    frame = pd.concat(_calibrated(rows) for _, rows in frame.groupby("dim (x/y)"))
    axes = frame["dim (x/y)"].map({0: "x", 1: "y"})
    return _samples(
        "threads", frame["t (us)"], frame["niter"], axis=axes, span_texels=frame["nthread"]
    )


def _chase(frame: pd.DataFrame, _: Device) -> pd.DataFrame:
    # At each jump it sweeps the stride at one size; only the finest stride walks the sizes.
    frame = _calibrated(frame)
    frame = frame[frame["stride (byte)"] == frame["stride (byte)"].min()]
    return _samples("chase", frame["t (us)"], frame["niter"], size_bytes=frame["range (byte)"])


def _bandwidth(frame: pd.DataFrame, _: Device) -> pd.DataFrame:
    moved_bytes = frame["bandwidth (gbps)"] * frame["t (us)"] * 1000
    return _samples("curve", frame["t (us)"], 1, moved_bytes, size_bytes=frame["range (byte)"])


def _image_bandwidth(frame: pd.DataFrame, device: Device) -> pd.DataFrame:
    """Its image is one row; past that row's end the sampler answers without reading memory."""
    sizes = frame["range (byte)"]
    row_bytes = _TEXEL_BYTES * (device.get("MaxImageWidth") or 0)
    row_bytes = row_bytes or sizes[frame["bandwidth (gbps)"].idxmin()]
    table = _bandwidth(frame[sizes <= row_bytes], device)
    return pd.concat([table, _remark("limit", "the width of ArchProbe's image")], ignore_index=True)


_CONVERTERS: dict[str, Callable[[pd.DataFrame, Device], pd.DataFrame]] = {
    "WarpSizeMethodA": _tickets,
    "WarpSizeMethodB": _warp_timing,
    "Gflops": _gflops,
    "RegCount": _registers,
    "BufferVecWidth": _vec_width,
    "BufferCachelineSize": _buffer_line,
    "ImageCachelineSize": _image_line,
    "BufferCacheHierarchyPChase": _chase,
    "ImageCacheHierarchyPChase": _chase,
    "BufferBandwidth": _bandwidth,
    "ImageBandwidth": _image_bandwidth,
    "ConstMemBandwidth": _bandwidth,
    "LocalMemBandwidth": _bandwidth,
}
