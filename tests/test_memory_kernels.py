"""The chase, stream and register kernels on lavapipe: each passes its proof, and only honestly."""

from dataclasses import replace

import pytest

from vkbench.kernels.registers import residency_job, update_job
from vkbench.kernels.ring import Ring, chase_job, dense_ring
from vkbench.kernels.streams import (
    VECTOR_SUM,
    TileShape,
    fill,
    read_job,
    storage,
    untimed,
    write_job,
)
from vkbench.model.errors import ProofError
from vkbench.model.units import KIB, MIB

RINGS = [
    *(dense_ring(path, size) for path in ("buffer", "image", "constant") for size in (256, 9984)),
    dense_ring("buffer", 5 * MIB),
    Ring("buffer", 100, 288),
    Ring("buffer", 50, 768, hop_bytes=124),
    dense_ring("image", 11 * MIB),  # three rows of tiles, the last not full
    Ring("image", 21, 4096, hop_bytes=0),
    Ring("image", 21, 4096, hop_bytes=32),
]
SHAPE = TileShape(128, 4)


def chase(bench, ring):
    return chase_job(ring, bench.device, 64 * KIB if ring.path == "constant" else 8 * MIB)[0]


@pytest.mark.parametrize("ring", RINGS, ids=str)
def test_a_chase_ends_where_its_ring_says(bench, ring):
    assert bench.measure(chase(bench, ring)).samples


@pytest.mark.parametrize("blocks", [1, 2, 6, 1000, 4096])
def test_a_ring_is_one_cycle_through_every_block(blocks):
    stride = Ring("buffer", blocks, 128).stride
    assert len({step * stride % blocks for step in range(blocks)}) == blocks


def test_a_chase_through_another_ring_is_refused(bench):
    job, other = (chase(bench, Ring("buffer", blocks, 128)) for blocks in (1009, 997))
    with pytest.raises(ProofError):
        bench.measure(replace(job, setup=other.setup))


@pytest.mark.parametrize("source", ["buffer", "image", "constant", "shared"])
@pytest.mark.parametrize("size_bytes", [256, 16 * KIB])
def test_reads_add_up_only_over_the_right_data(bench, source, size_bytes):
    data = storage(16 * KIB)
    job, moved_bytes = read_job(source, data, size_bytes, SHAPE, 3)
    assert moved_bytes == 3 * 128 * 4 * 16
    assert bench.measure(job).samples
    wrong = (*fill(data, 16 * KIB, VECTOR_SUM + 1), *job.setup[1:])
    with pytest.raises(ProofError):
        bench.measure(replace(job, setup=wrong))


def test_a_pass_reads_its_last_tile_also_when_split(bench):
    data = storage(MIB)
    job = replace(read_job("buffer", data, MIB, SHAPE, 4, one_pass=True)[0], max_iterations=5)
    assert bench.measure(job).samples[0].iterations == MIB // SHAPE.tile_bytes // 4
    all_but_one = (*fill(data, MIB, 7), *fill(data, MIB - SHAPE.tile_bytes))
    with pytest.raises(ProofError):
        bench.measure(replace(job, setup=all_but_one))


def test_a_copy_carries_every_tile(bench):
    data, half = storage(MIB), MIB // 2
    reader = read_job("buffer", data, MIB, SHAPE, 4, one_pass=True)[0]
    start = (*fill(data, MIB, 7), *fill(data, half))
    copy = untimed(write_job(data, half, SHAPE, 4, 0, half), half)
    assert bench.measure(replace(reader, setup=(*start, *copy))).samples
    with pytest.raises(ProofError):
        bench.measure(replace(reader, setup=start))


def test_the_register_kernel_proves_each_update(bench):
    job = update_job(128, 20)
    assert bench.measure(job).samples
    with pytest.raises(ProofError):
        bench.measure(replace(job, step=update_job(128, 19).step))


def test_no_more_workgroups_are_resident_than_were_launched(bench):
    observed = bench.measure(residency_job(128, 16, 4)).observed
    assert observed
    assert all(1 <= count <= 16 for (count,) in observed)
