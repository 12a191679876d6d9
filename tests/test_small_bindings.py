"""Devices whose bindings are smaller than it takes to outgrow every cache, and slow drivers."""

from dataclasses import replace

import pytest

from tests.simulation.caches import Cache
from tests.simulation.chips import PLAIN
from tests.simulation.gpu import SimulatedBench, SimulatedGpu, run_aspects
from vkbench.device.steps import Dispatch, resources
from vkbench.kernels.ring import chase_job, dense_ring
from vkbench.kernels.spanning import one_after_another
from vkbench.kernels.streams import TileShape, fill, read_job, storage
from vkbench.model.errors import AllocationError, ProofError
from vkbench.model.units import GIB, MIB

BUFFER, IMAGE = "BufferCacheHierarchyPChase", "ImageCacheHierarchyPChase"
INTEL_RANGE = 1_073_741_820
SHAPE = TileShape(128, 4)


class WatchedGpu(SimulatedGpu):
    """Its caches feel ballast, and it refuses to hold more than `granted_bytes` for a request."""

    granted_bytes = 8 * GIB

    def __init__(self, monkeypatch, chip=PLAIN, **limits):
        super().__init__(monkeypatch, replace(chip, info=replace(chip.info, **limits)))
        self.effort, self.names, self.most_bytes, self._ballast_bytes = 0.3, set(), 0, 0

    def run(self, steps, engine):
        held = {each for step in steps for each in resources(step)}
        if (held_bytes := sum(each.size_bytes for each in held)) > self.granted_bytes:
            raise AllocationError("out of device memory")
        self.names |= {each.name for each in held}
        self.most_bytes = max(self.most_bytes, held_bytes)
        return super().run(steps, engine)

    def _work(self, step):
        if step.kernel.shader == "build_ring":
            self._ballast_bytes = 0
        if step.kernel.shader == "read.buffer" and step.bindings[1].name.startswith("ballast"):
            self._ballast_bytes += step.push[0] * step.groups * SHAPE.tile_bytes
            self._chase.evict(self._ballast_bytes)
        return super()._work(step)

    def found(self, *names):
        bench = SimulatedBench(self)
        bench.effort = self.effort
        return run_aspects(bench, names)


@pytest.mark.parametrize("range_bytes", [128 * MIB, INTEL_RANGE])
def test_dram_is_reached_over_several_buffers(monkeypatch, range_bytes):
    gpu = WatchedGpu(monkeypatch, max_storage_bytes=range_bytes)
    results = gpu.found("BufferBandwidth", "ImageBandwidth")
    for aspect, name, truth in [
        (BUFFER, "dram_latency_ns", PLAIN.dram_ns),
        (IMAGE, "dram_latency_ns", PLAIN.dram_ns),
        ("BufferBandwidth", "dram_read_gbps", PLAIN.dram_gbps),
        ("BufferBandwidth", "dram_write_gbps", 0.9 * PLAIN.dram_gbps),
        ("BufferBandwidth", "dram_copy_gbps", 0.9 * PLAIN.dram_gbps),
        ("ImageBandwidth", "dram_read_gbps", PLAIN.dram_gbps),
    ]:
        assert results[aspect].findings[name].value == pytest.approx(truth, rel=0.05), name
    assert results[BUFFER].findings["cache_levels"].high == 2
    assert GIB <= gpu.most_bytes <= gpu.info.memory_budget_bytes


def test_a_cache_larger_than_one_buffer_is_not_taken_for_dram(monkeypatch):
    caches = {"buffer": (PLAIN.caches["buffer"][0], Cache(256 * MIB, 120, 3000, line_bytes=128))}
    gpu = WatchedGpu(monkeypatch, replace(PLAIN, caches=caches), max_storage_bytes=128 * MIB)
    found = gpu.found(BUFFER)[BUFFER].findings
    assert found["level2_size_bytes"].value == pytest.approx(256 * MIB, rel=0.15)
    assert found["dram_latency_ns"].value == pytest.approx(PLAIN.dram_ns, rel=0.05)


@pytest.mark.parametrize(
    ("heap_bytes", "cause"), [(2 * GIB, "free memory"), (8 * GIB, "an allocation that failed")]
)
def test_without_the_memory_both_limits_are_named_and_nothing_is_dram(
    monkeypatch, heap_bytes, cause
):
    gpu = WatchedGpu(monkeypatch, max_storage_bytes=128 * MIB, heap_bytes=heap_bytes)
    gpu.granted_bytes = GIB // 2
    results = gpu.found("BufferBandwidth")
    for aspect, name in [(BUFFER, "dram_latency_ns"), ("BufferBandwidth", "dram_read_gbps")]:
        assert "128 MiB, set by maxStorageBufferRange and" in results[aspect].unknown[name]
        assert cause in results[aspect].unknown[name]
    assert not [name for each in results.values() for name in each.findings if "dram" in name]
    assert results[BUFFER].findings["cache_levels"].high is None


def test_a_device_with_a_wide_range_uses_one_buffer(monkeypatch):
    gpu = WatchedGpu(monkeypatch)
    assert "dram_read_gbps" in gpu.found("BufferBandwidth")["BufferBandwidth"].findings
    assert not [name for name in gpu.names if name.startswith(("part", "ballast"))]


def test_a_slow_driver_warms_its_rings_within_the_longest_dispatch(monkeypatch):
    slow = {"image": tuple(replace(each, gbps=5) for each in PLAIN.caches["image"])}
    chip = replace(PLAIN, caches=PLAIN.caches | slow)
    gpu = WatchedGpu(monkeypatch, chip, kind="cpu")
    found = gpu.found(IMAGE)[IMAGE]
    assert found.status == "measured", found.reason
    assert "the driver's speed" in found.unknown["dram_latency_ns"]
    assert gpu.longest_ms < gpu.target.max_dispatch_ms


@pytest.mark.parametrize("path", ["buffer", "image"])
def test_a_pass_proves_every_piece_of_every_buffer(bench, path):
    parts = [storage(MIB, name) for name in "abc"]
    passes = [read_job(path, each, MIB, SHAPE, 4, one_pass=True)[0] for each in parts]
    job, work = one_after_another(passes, 4 * SHAPE.tile_bytes, most=7)
    assert bench.measure(job).samples[0].iterations * work == pytest.approx(3 * MIB)
    last = parts[-1]
    all_but_a_tile = (*fill(last, MIB, 7), *fill(last, MIB - SHAPE.tile_bytes))
    uploads = [step for step in job.setup if not isinstance(step, Dispatch)]
    with pytest.raises(ProofError):
        bench.measure(replace(job, setup=(*job.setup, *all_but_a_tile, *uploads)))


def test_ballast_leaves_the_ring_and_its_proof_whole(bench):
    job, _ = chase_job(dense_ring("buffer", MIB), bench.device, MIB, ballast_bytes=3 * MIB)
    reads = [step for step in job.setup if step.kernel.shader == "read.buffer"]
    assert sum(step.push[0] * step.groups for step in reads) * SHAPE.tile_bytes == 3 * MIB
    assert bench.measure(job).samples
