"""The kernels that each probe times, in the shapes that it gives them on a GPU."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from vkbench.aspects import (
    access_patterns,
    bandwidth,
    dram,
    gflops,
    instructions,
    latency_hiding,
    matrix,
    roofline,
    texture_rate,
)
from vkbench.aspects.dispatch_chain import chain_job
from vkbench.aspects.divergence import branch_job
from vkbench.aspects.reg_count import spill_job
from vkbench.aspects.vec_width import WIDTHS, read_job
from vkbench.device.steps import Dispatch, Kernel
from vkbench.device.waves import largest_workgroup, usual_width, wave_widths
from vkbench.kernels import streams
from vkbench.kernels.access import TEXEL_BYTES, Pattern, access_job, texel_job
from vkbench.kernels.atomic import Case, allocation, atomic_job
from vkbench.kernels.chains import TYPES, number_job
from vkbench.kernels.paths import Path
from vkbench.kernels.registers import residency_job, shared_residency_job
from vkbench.kernels.ring import chase_job, dense_ring
from vkbench.measure.busy import busy_job
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job
from vkbench.model.atomic_options import Launch, Layout, Variant
from vkbench.model.device import DeviceInfo
from vkbench.model.units import KIB
from vkbench.probe import Context

_DATA = streams.storage(streams.SHARED_BYTES)
_PATHS: tuple[Path, ...] = ("buffer", "image", "constant")
_SOURCES: tuple[streams.Source, ...] = (*_PATHS, "shared")


@dataclass(frozen=True)
class Row:
    """A row of the table. A search needs one of its jobs to be sound, and any other all."""

    name: str
    jobs: list[Job]
    is_search: bool = False


def rows(device: DeviceInfo, registers: int) -> Iterator[Row]:
    """`registers` is how many live values a thread of this device must be seen to hold."""
    yield from _threads(device, registers)
    yield from _arithmetic(device)
    yield from _memory(device)
    yield from _atomics(device)
    yield from _decisions(device)


def _threads(device: DeviceInfo, registers: int) -> Iterator[Row]:
    busy, tickets, light = [], [], []
    for width in wave_widths(device) or (device.subgroup_size,):
        most = min(1024, largest_workgroup(device, width))
        for size, chains, fmas in ((width, 8, 128), (most, 8, 512), (width, 1, 512)):
            busy.append(busy_job(size, 1, chains, fmas).pinned(device, width, size))
        tickets.append(_plain(Kernel("tickets", (most,)), 1).pinned(device, width, most))
        light.append(residency_job(128, 1, 4).pinned(device, width, 128))
    yield Row("tickets", tickets)
    yield Row("busy", [busy_job(128, 1), *busy])
    yield Row("shader_clock", [_plain(Kernel("shader_clock", (), ("shaderSubgroupClock",)), 2)])
    yield Row("occupancy", light)
    yield Row("registers", [spill_job(device, live) for live in (12, 24, registers)])


def _arithmetic(device: DeviceInfo) -> Iterator[Row]:
    for name in gflops.FMAS_PER_LANE:
        jobs = [
            number_job(TYPES[name], "fma", shape, 1) for shape in gflops.shapes_to_try(device, name)
        ]
        yield Row(f"{name}_gflops", jobs, is_search=True)
    for each in instructions.instructions(Context(device, {}, {})):
        shapes = ((each.serial, None), (each.parallel, 1))
        yield Row(each.name, [each.job(shape, groups) for shape, groups in shapes])
    for shape in matrix.usable_shapes(device):
        jobs = list(matrix.blocked_jobs(device, shape, 1).values())
        yield Row(f"matrix_{shape.a}_{shape.c}", jobs, is_search=True)


def _memory(device: DeviceInfo) -> Iterator[Row]:
    def fitting(shapes: tuple[streams.TileShape, ...]) -> list[streams.TileShape]:
        return [each for each in shapes if each.workgroup_size <= device.max_workgroup_size]

    for path in _PATHS:
        yield Row(f"chase_{path}", [chase_job(dense_ring(path, 8 * KIB), device, 16 * KIB)[0]])
    yield Row("chase_shared", [_plain(Kernel("shared_chase", (32,)), 1)])
    for source in _SOURCES:
        near = bandwidth.NEAR_SHAPES if source in ("buffer", "shared") else bandwidth.FAR_SHAPES
        jobs = [
            streams.read_job(source, _DATA, size_bytes, shape, 1)[0]
            for shape in fitting(near[:3])
            for size_bytes in (KIB, shape.tile_bytes)
        ]
        yield Row(f"read_{source}", jobs, is_search=True)
    for name, distance_bytes in (("write", 0), ("copy", KIB)):
        shapes = fitting(dram.WRITE_SHAPES)
        jobs = [streams.write_job(_DATA, KIB, each, 1, 0, distance_bytes) for each in shapes]
        yield Row(name, jobs, is_search=True)
    yield Row("vec_width", [read_job(device, words)[0] for words in WIDTHS])
    jobs = [texture_rate.texture_job("bilinear", shape, 1) for shape in texture_rate.SHAPES]
    yield Row("texture_rate", jobs, is_search=True)
    tile_bytes = roofline.TILE_BYTES
    jobs = [roofline.intensity_job(_DATA, tile_bytes, n, 1, False)[0] for n in (1, 16, 256)]
    yield Row("roofline", jobs)


def _atomics(device: DeviceInfo) -> Iterator[Row]:
    def job(op: str, memory: str) -> Job:
        case = Case(Variant(op, memory=memory), Launch(128, 1), Layout(1, 1))
        return atomic_job(case, allocation(case.variant, case.buffer_bytes, 0), device)

    for memory in ("device", "shared"):
        yield Row(f"atomic_{memory}", [job(op, memory) for op in ("add", "max", "xor", "cas")])
        yield Row(f"exchange_{memory}", [job("exchange", memory)])


def _decisions(device: DeviceInfo) -> Iterator[Row]:
    yield Row("dispatch_chain", [chain_job("barrier", 2)])
    moves = [
        streams.read_job("buffer", _DATA, 16 * KIB, streams.TileShape(256, 4), 1, one_pass=True)[0],
        streams.write_job(_DATA, KIB, streams.TileShape(256, 2), 1, 0),
    ]
    yield Row("memory_types", moves)
    patterns = (Pattern(), Pattern(shuffled=True))
    jobs = [access_job(verb, _DATA, each, 1) for verb in ("read", "write") for each in patterns]
    large = access_patterns.large_groups(device, offset=1)
    yield Row("access_patterns", [*jobs, access_job("write", _DATA, large, 1)])
    for name, data in (("buffer", _DATA), ("image", None)):
        cases = product(("read", "write"), TEXEL_BYTES)
        yield Row(f"{name}_texels", [texel_job(*each, data, _DATA.size_bytes, 1) for each in cases])
    width, jobs = usual_width(device), []
    for count in latency_hiding.INDEPENDENT:
        shape = streams.TileShape(width, count)
        jobs.append(latency_hiding.in_flight_job(_DATA, shape, 1))
        jobs.append(busy_job(width, 1, count, latency_hiding.FMAS))
    *light, heaviest, busy = (job.pinned(device, width, width) for job in jobs)
    yield Row("latency_hiding", [*light, busy])
    yield Row("eight_loads", [heaviest])
    jobs = [shared_residency_job(64, 1, size) for size in (256, device.max_shared_bytes)]
    yield Row("shared_capacity", [job.pinned(device, width, 64) for job in jobs])
    yield Row("divergence", [branch_job(device, 1, 2)])


def _plain(kernel: Kernel, buffers: int) -> Job:
    """A kernel that its aspect builds in mid-sweep."""
    proof = Checksum(1, lambda count: count)
    return Job(Dispatch(kernel, 1, (proof.buffer,) * buffers, (0, 0)), proof)
