"""Bandwidth of a single pass over a working set far larger than any cache.

Reading a set again and again keeps hitting the last cache even at several times its size, and
workgroups that overlap feed each other. Here every byte is touched once, by one workgroup.
"""

from dataclasses import dataclass, replace

from vkbench.kernels.paths import Path
from vkbench.kernels.streams import VECTOR_SUM, TileShape, fill, read_job, untimed, write_job
from vkbench.probe import Buffer, Job, Probe, Step, search_peak

READ_SHAPES = (TileShape(256, 4), TileShape(1024, 4), TileShape(1024, 4, 4), TileShape(1024, 8, 1))
# Short-lived workgroups write in address order, which DRAM likes; long-lived ones drift apart.
WRITE_SHAPES = (
    TileShape(256, 2, 1),
    TileShape(256, 1, 1),
    TileShape(1024, 2, 1),
    TileShape(256, 4),
)
MAX_ITERATION_NS = 5e6  # an iteration is the least that a pass can be split into
_STALE_SUM = VECTOR_SUM + 2


def fitting(shapes: tuple[TileShape, ...], probe: Probe) -> list[TileShape]:
    """The shapes as this device can run them; a CPU compiles slowly, and gets one."""
    # Limits such as 384 and 448 exist, and Z-order offsets add up only for powers of two.
    most = 1 << probe.device.max_workgroup_size.bit_length() - 1
    cut = [replace(each, workgroup_size=min(each.workgroup_size, most)) for each in shapes]
    return list(dict.fromkeys(cut))[: 1 if probe.device.is_software else None]


@dataclass(frozen=True)
class Passes:
    probe: Probe
    data: Buffer
    ns_per_byte: float  # roughly, from the curve's last point

    def sweep_read(self, path: Path) -> None:
        shapes = fitting(READ_SHAPES if path == "buffer" else READ_SHAPES[:2], self.probe)
        jobs = {str(shape): self._read(path, shape, self.data.size_bytes) for shape in shapes}
        search_peak(self.probe, "pass_read", jobs, size_bytes=self.data.size_bytes)

    def sweep_write_and_copy(self) -> None:
        data = self.data
        for series, copying in (("pass_write", False), ("pass_copy", True)):
            jobs, checks = {}, {}
            moves = 2 if copying else 1
            for shape in fitting(WRITE_SHAPES, self.probe):
                groups, covered = self._grid(shape, data.size_bytes // moves)
                job = write_job(data, covered, shape, groups, VECTOR_SUM, covered * copying)
                source = fill(data, covered) if copying else ()
                jobs[str(shape)] = replace(job, setup=source), groups * shape.tile_bytes * moves
                checks[str(shape)] = (*source, *untimed(job, covered)), covered * moves, shape
            winner = search_peak(self.probe, series, jobs, size_bytes=data.size_bytes)
            self._verify(*checks[winner])

    def _grid(self, shape: TileShape, size_bytes: int) -> tuple[int, int]:
        """Workgroups, and the bytes that they cover in whole iterations."""
        tiles = max(1, size_bytes // shape.tile_bytes)
        most = min(
            self.probe.device.max_workgroup_count[0],
            max(1, int(MAX_ITERATION_NS / self.ns_per_byte / shape.tile_bytes)),
        )
        if shape.tiles:
            groups = max(1, tiles // shape.tiles)
            groups //= -(-groups // most)
        else:
            groups = min(tiles, most, self.probe.filling_groups(shape.workgroup_size))
        return groups, tiles // groups * groups * shape.tile_bytes

    def _read(self, path: Path, shape: TileShape, size_bytes: int) -> tuple[Job, float]:
        groups, covered = self._grid(shape, size_bytes)
        return read_job(path, self.data, covered, shape, groups, one_pass=True)

    def _verify(self, writes: tuple[Step, ...], size_bytes: int, shape: TileShape) -> None:
        """A store proves nothing to its own thread, so the winner's work is read back."""
        reader, _ = self._read("buffer", shape, size_bytes)
        setup = (*fill(self.data, size_bytes, _STALE_SUM), *writes)
        self.probe.try_out(replace(reader, setup=setup, min_samples=1, max_seconds=0))
