"""Bandwidth of a single pass over a working set far larger than any cache.

Reading a set again and again keeps hitting the last cache even at several times its size, and
workgroups that overlap feed each other. Here every byte is touched once, by one workgroup.
"""

from dataclasses import replace

from vkbench.aspects.aspect import Probe
from vkbench.aspects.paths import Path
from vkbench.aspects.peak import search_peak
from vkbench.aspects.streams import VECTOR_SUM, Shape, fill, fitting, read_job, untimed, write_job
from vkbench.device.steps import Buffer, Step
from vkbench.measure.job import Job

SHAPES = (
    Shape(256, 4, 4),
    Shape(256, 4, 1),
    Shape(256, 8, 2),
    Shape(512, 2, 4),
    Shape(1024, 4, 1),
    Shape(256, 4, 16),
)
_STALE_SUM = VECTOR_SUM + 2


def _grid(probe: Probe, shape: Shape, size_bytes: int) -> tuple[int, int]:
    """Workgroups, and the bytes that they cover in whole iterations."""
    tiles = max(1, size_bytes // shape.tile_bytes)
    groups = min(tiles, probe.filling_groups(shape.workgroup_size, shape.waves))
    return groups, tiles // groups * groups * shape.tile_bytes


def _read(
    probe: Probe, path: Path, data: Buffer, shape: Shape, size_bytes: int
) -> tuple[Job, float]:
    groups, covered = _grid(probe, shape, size_bytes)
    return read_job(path, data, covered, shape, groups, one_pass=True)


def sweep_read(probe: Probe, path: Path, data: Buffer) -> None:
    shapes = fitting(SHAPES if path == "buffer" else SHAPES[:2], probe)
    jobs = {str(shape): _read(probe, path, data, shape, data.size_bytes) for shape in shapes}
    search_peak(probe, "pass_read", jobs, size_bytes=data.size_bytes)


def sweep_write_and_copy(probe: Probe, data: Buffer) -> None:
    for series, copying in (("pass_write", False), ("pass_copy", True)):
        jobs, checks = {}, {}
        for shape in fitting(SHAPES, probe):
            groups, covered = _grid(probe, shape, data.size_bytes // (1 + copying))
            job = write_job(data, covered, shape, groups, VECTOR_SUM, covered * copying)
            source = fill(data, covered) if copying else ()
            # A copy moves each byte twice.
            jobs[str(shape)] = replace(job, setup=source), groups * shape.tile_bytes * (1 + copying)
            checks[str(shape)] = (*source, *untimed(job, covered)), covered * (1 + copying), shape
        winner = search_peak(probe, series, jobs, size_bytes=data.size_bytes)
        _verify(probe, data, *checks[winner])


def _verify(
    probe: Probe, data: Buffer, writes: tuple[Step, ...], size_bytes: int, shape: Shape
) -> None:
    """A store proves nothing to its own thread, so the winner's work is read back, whole."""
    reader, _ = _read(probe, "buffer", data, shape, size_bytes)
    setup = (*fill(data, size_bytes, _STALE_SUM), *writes)
    probe.bench.measure(replace(reader, setup=setup, min_samples=1, max_seconds=0))
