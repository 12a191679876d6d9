"""Sustain: how long does the GPU keep its peak under a steady load, and what is left after?

A compute, a memory and a mixed load are each held for the same time, in slices that the core
neither retakes nor pauses for. The rate is flat until a limit on heat or power is met, and then
falls, often in a sawtooth. After a load that throttled, the GPU rests so that the next starts cool.
The FMAs count in small whole numbers, which draws less power than real data does.
"""

import math
import time
from dataclasses import replace
from functools import partial

from vkbench.aspects import roofline, sustain_reading, uncached
from vkbench.aspects.sustain_reading import KEPT, STILL_WARM
from vkbench.kernels.streams import TileShape, read_job, storage
from vkbench.probe import (
    ONCE,
    Aspect,
    Job,
    Measurement,
    Point,
    Probe,
    Setting,
    busy_job,
    halvings,
)

Load = tuple[Job, float]  # with the work in an iteration

WORKGROUP_SIZE = 128
FMAS = 512
WAVES = 4  # the cores were not counted, and with more workgroups an uneven deal costs less
READ_SHAPE = TileShape(WORKGROUP_SIZE, 4)
SLICE_SECONDS = 0.2  # long against a round trip, in which the GPU idles
FEWEST_SLICES, MOST_SLICES = 20, 1000
PILOT_MS = 5.0
MAX_REST_SECONDS = 120
WAKING_SECONDS = 1.5  # a GPU that has idled is back at full clock by then


def _held(load: Load) -> Load:
    """Kompute would leave the GPU idle for longer between submissions."""
    job, work = load
    sampling = replace(job, min_samples=1, max_seconds=0.0, target_ms=PILOT_MS, prefers_native=True)
    return replace(sampling, holds_load=True, moves_clock=True, wants_best_clock=False), work


def _loads(probe: Probe) -> dict[str, Load]:
    groups = probe.filling_groups(WORKGROUP_SIZE, 1 if probe.device.is_software else WAVES)

    def reading(size_bytes: int) -> Load:
        return _held(read_job("buffer", storage(size_bytes), size_bytes, READ_SHAPE, groups))

    sizes = halvings(uncached.uncached_bytes(probe.context))
    size_bytes = probe.largest_allocation(sizes, lambda size: reading(size)[0])
    busy = busy_job(WORKGROUP_SIZE, groups, fmas=FMAS), 2.0 * FMAS * WORKGROUP_SIZE * groups
    loads = {"compute": _held(busy), "memory": reading(size_bytes)}
    gflops, gbps = (work / probe.try_out(job).ns_per_iteration for job, work in loads.values())
    # At the ridge, where both are busy. An FMA on each word is half an operation for each byte.
    fmas = min(roofline.FMAS_PER_WORD, key=lambda count: abs(math.log(count / 2 * gbps / gflops)))
    mixed = roofline.intensity_job(storage(size_bytes), size_bytes, fmas, groups, one_pass=False)
    return loads | {"mixed": _held(mixed)}


def _times(began: float, start: float, _taken: Measurement) -> dict[str, float]:
    return {"start_seconds": start - began, "end_seconds": time.monotonic() - began}


def _hold(probe: Probe, series: str, load: Load, seconds: float) -> list[float]:
    """Returns the time of an iteration in each slice."""
    (job, work), times_ns = load, list[float]()
    slice_seconds = min(seconds / FEWEST_SLICES, max(SLICE_SECONDS, seconds / MOST_SLICES))
    began, each_ns = time.monotonic(), probe.try_out(job).ns_per_iteration
    while (now := time.monotonic()) - began < seconds or not times_ns:
        iterations = max(1, round(slice_seconds * 1e9 / each_ns))
        sized = replace(job, iterations=iterations, known_ns_per_iteration=each_ns)
        point = Point(sized, series, work, partial(_times, began, now), slice=len(times_ns))
        probe.run([point], ONCE)
        times_ns.append(each_ns := probe.rounds(point)[-1].ns_per_iteration)
    return times_ns


def _has_slowed(recent_ns: list[float], times_ns: list[float]) -> bool:
    quick_ns = sorted(times_ns)[min(2, len(times_ns) - 1)]  # the very fastest slices may be luck
    return KEPT * sum(recent_ns) / len(recent_ns) > quick_ns


def sweep(probe: Probe) -> None:
    seconds, loads = probe.context.settings["seconds"], _loads(probe)
    slowed: tuple[Load, list[float]] | None = None
    for name, load in loads.items():
        if slowed:
            time.sleep(min(seconds, MAX_REST_SECONDS))
            woken_ns = _hold(probe, f"before {name}", slowed[0], WAKING_SECONDS)
            if _has_slowed(woken_ns[-3:], slowed[1]):
                probe.add_row(STILL_WARM, load=name)
        times_ns = _hold(probe, name, load, seconds)
        last_ns = times_ns[-math.ceil(len(times_ns) / 4) :]
        # A CPU's speed changes with whatever else it runs.
        if _has_slowed(last_ns, times_ns) and not probe.device.is_software:
            slowed = slowed or (load, times_ns)


ASPECTS = (
    Aspect(
        "Sustain",
        "the time until throttling, and the share of the peak that lasts; not in --all",
        sweep,
        sustain_reading.read,
        settings={"seconds": Setting(60, 1, 3600, "how long each load is held")},
        typical_seconds=180,
        on_request=True,
    ),
)
