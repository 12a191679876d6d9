"""Bandwidth of a single pass over a working set far larger than any cache.

Reading a set again and again keeps hitting the last cache even at several times its size, and
workgroups that overlap feed each other. Here every byte is touched once, by one workgroup.
"""

from dataclasses import dataclass, replace
from functools import partial

from vkbench.aspects.working_sets import spanned_working_set
from vkbench.kernels.paths import Path
from vkbench.kernels.spanning import one_after_another
from vkbench.kernels.streams import (
    VECTOR_SUM,
    TileShape,
    fill,
    read_job,
    storage,
    untimed,
    write_job,
)
from vkbench.probe import Buffer, Job, Probe, Step, choose_peak, optional, search_peak
from vkbench.probe.peak import FINAL_SCHEDULE

READ_SHAPES = (TileShape(256, 4), TileShape(1024, 4), TileShape(1024, 4, 4), TileShape(1024, 8, 1))
# Short-lived workgroups write in address order, which DRAM likes; long-lived ones drift apart.
WRITE_SHAPES = (
    TileShape(256, 2, 1),
    TileShape(256, 1, 1),
    TileShape(1024, 2, 1),
    TileShape(256, 4),
)
MAX_ITERATION_NS = 5e6  # an iteration is the least that a pass can be split into
MAX_PIECE_NS = 10e6  # of a pass over several buffers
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
    parts: int = 1  # buffers or images of the data's size, which a pass takes in turn

    @property
    def size_bytes(self) -> int:
        return self.parts * self.data.size_bytes

    def spanning(self, path: Path) -> "Passes":
        """The same over as many parts as it takes to outgrow any cache, where one cannot."""

        def over(size_bytes: int) -> Passes:
            part_bytes = 1 << self.data.size_bytes.bit_length() - 1
            several = replace(self, data=storage(part_bytes), parts=size_bytes // part_bytes)
            return self if size_bytes == self.size_bytes else several

        def trial(size_bytes: int) -> Job:
            shape, passes = fitting(READ_SHAPES, self.probe)[0], over(size_bytes)
            return passes._read(path, shape, passes.data.size_bytes)[0]

        return over(spanned_working_set(self.probe, path, self.size_bytes, trial))

    def sweep_read(self, path: Path) -> None:
        shapes = fitting(READ_SHAPES if path == "buffer" else READ_SHAPES[:2], self.probe)
        jobs = {str(shape): self._read(path, shape, self.data.size_bytes) for shape in shapes}
        with optional(self.probe, "pass_read"):
            search_peak(self.probe, "pass_read", jobs, size_bytes=self.size_bytes)

    def sweep_write_and_copy(self) -> None:
        for series, copying in (("pass_write", False), ("pass_copy", True)):
            jobs, checks = {}, {}
            moves = 2 if copying else 1
            for shape in fitting(WRITE_SHAPES, self.probe):
                groups, covered = self._grid(shape, self.data.size_bytes // moves)
                passes = [
                    replace(
                        write_job(data, covered, shape, groups, VECTOR_SUM, covered * copying),
                        setup=fill(data, covered) if copying else (),
                    )
                    for data in self._buffers()
                ]
                jobs[str(shape)] = self._joined(passes, groups * shape.tile_bytes * moves)
                writes = [
                    step for each in passes for step in (*each.setup, *untimed(each, covered))
                ]
                checks[str(shape)] = writes, covered * moves, shape
            with optional(self.probe, series):
                winner = choose_peak(self.probe, series, jobs, size_bytes=self.size_bytes)
                self._verify(*checks[winner.label.params["shape"]])
                self.probe.run([winner], FINAL_SCHEDULE)

    def _buffers(self) -> list[Buffer]:
        others = (replace(self.data, name=f"part {number}") for number in range(1, self.parts))
        return [self.data, *others]

    def _joined(self, passes: list[Job], iteration_bytes: float) -> tuple[Job, float]:
        most = max(1, int(MAX_PIECE_NS / self.ns_per_byte / iteration_bytes))
        return one_after_another(passes, iteration_bytes, most)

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
        read = partial(
            read_job, path, size_bytes=covered, shape=shape, groups=groups, one_pass=True
        )
        # One buffer fills every image.
        passes = [
            read(self.data, image_name=data.name)[0] if path == "image" else read(data)[0]
            for data in self._buffers()
        ]
        # The first pass after a fill also writes back what that left in the cache.
        passes = [replace(it, setup=(*it.setup, *untimed(it, covered))) for it in passes]
        return self._joined(passes, groups * shape.tile_bytes)

    def _verify(self, writes: list[Step], size_bytes: int, shape: TileShape) -> None:
        """A store proves nothing to its own thread, so the winner's work is read back."""
        reader, _ = self._read("buffer", shape, size_bytes)
        stale = [step for data in self._buffers() for step in fill(data, size_bytes, _STALE_SUM)]
        self.probe.try_out(replace(reader, setup=(*stale, *writes), min_samples=1, max_seconds=0))
