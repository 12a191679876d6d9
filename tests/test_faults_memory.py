"""Real workers that are refused memory, and that must not leak it."""

import gc
import re
import resource
import sys
import tracemalloc
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

import vkbench
from tests.faults.tap import command, kinds, tap  # noqa: F401
from vkbench.aspects.registry import ASPECTS
from vkbench.device.steps import Buffer
from vkbench.kernels.streams import VECTOR_SUM, TileShape, write_job
from vkbench.measure.bench import open_bench
from vkbench.model.errors import AllocationError
from vkbench.model.units import KIB, MIB
from vkbench.probe.running import read_aspect, sweep_aspect

# ruff: noqa: F811 - fixtures
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
LIMIT = "the device's free memory has no room for"


def on(engine):
    return vkbench.Target(device="llvmpipe", engine=engine)


def run_aspect(bench, name, **settings):
    context = ASPECTS[name].context(bench.device, {}, settings)
    table = sweep_aspect(ASPECTS[name], bench, context)
    return read_aspect(ASPECTS[name], table, context), table


def memory_bytes(worker, field):
    return KIB * int(
        re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1]
    )


def write_into(data):
    job = write_job(data, min(data.size_bytes, 256 * KIB), TileShape(128, 4), 4, VECTOR_SUM)
    return replace(job, min_samples=1, max_seconds=0, known_ns_per_iteration=1e4)


@pytest.mark.parametrize(
    ("name", "engine"), [("BufferCacheHierarchyPChase", "native"), ("BufferBandwidth", "auto")]
)
def test_a_sweep_shrinks_and_says_so(tap, name, engine):
    tap.refuse_buffers(above_bytes=2 * MIB)
    with open_bench(on(engine), quick=True) as bench:
        result, table = run_aspect(bench, name, min_bytes=512 * KIB, max_bytes=16 * MIB)
    assert result.status != "failed", result.reason
    assert table["size_bytes"].max() == 2 * MIB
    assert "an allocation that failed" in set(table["note"])
    assert LIMIT in next(each.seen for each in bench.notices if each.kind == "allocation-failed")


def test_an_aspect_that_cannot_shrink_names_the_limit_and_the_next_one_runs(tap):
    with open_bench(on("native"), quick=True) as bench:
        bench.busy_threads()
        tap.refuse_buffers(above_bytes=0)
        refused, _ = run_aspect(bench, "WarpSizeMethodA")
        tap.refuse_buffers(above_bytes=MIB)
        granted, _ = run_aspect(bench, "WarpSizeMethodA")
    assert (refused.status, LIMIT in refused.reason) == ("failed", True)
    assert granted.status != "failed"
    assert len(tap.workers) == 1


def test_atomic_refuses_naming_the_limit(tap, command):
    tap.refuse_buffers(above_bytes=MIB)
    code, out, err = command("atomic", "-p", 1024, "--engine", "native")
    assert (code, out) == (1, "")
    assert err.splitlines()[-1].startswith(f"vkbench: {LIMIT} 4 MiB beside the ")


def test_an_allocation_whose_failure_kompute_ignores_gives_no_time(tap):
    """The driver's own allocation fails, for want of address space."""
    large = write_into(Buffer("large", 120 * MIB, "private"))
    with open_bench(on("auto"), quick=True) as bench:
        bench.measure(write_into(Buffer("small", MIB, "private")))
        for worker in tap.workers:
            # Kompute is handed an array of the buffer's size first.
            room_bytes = (120 * MIB if worker.engine == "kompute" else 0) + 60 * MIB
            if worker.engine == "native":
                bench.measure(replace(write_into(Buffer("small", MIB)), prefers_native=True))
            limit = memory_bytes(worker, "VmSize") + room_bytes
            resource.prlimit(worker.pid, resource.RLIMIT_AS, (limit, limit))
        with pytest.raises(AllocationError, match=f"{LIMIT} 120 MiB"):
            bench.measure(large)
        assert bench.measure(write_into(Buffer("less", MIB, "private"))).samples
    assert {"kompute-failed", "allocation-failed"} <= set(kinds(bench.notices))


@pytest.mark.parametrize("engine", ["native", "kompute"])
def test_a_thousand_measurements_leak_nothing(tap, monkeypatch, engine):
    """On lavapipe the device's memory is the worker's, so its size shows both."""
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", str(64 * KIB))  # or glibc keeps what is freed

    def measure(bench, numbers):
        for number in numbers:
            job = write_into(Buffer(f"fresh {number // 20}", 256 * KIB, "private"))
            # Kompute records a sequence for each set of push constants.
            bench.measure(replace(job, step=replace(job.step, push=(32, number, 0))))
            if number % 250 == 249:
                bench.start_afresh()
        gc.collect()
        (worker,) = (each for each in tap.workers if each.engine == engine)
        files = len(list(Path(f"/proc/{worker.pid}/fd").iterdir()))
        return memory_bytes(worker, "RssAnon"), files

    with open_bench(on(engine), quick=True) as bench:
        seen = [measure(bench, range(first, first + 250)) for first in (0, 250, 500)]
        tracemalloc.start()
        try:
            seen.append(measure(bench, range(750, 1000)))
            host_bytes = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
    sizes, files = zip(*seen, strict=True)
    # The driver's caches fill in fits; a leak grows in every stretch, whose buffers are 3 MiB.
    assert min(later - earlier for earlier, later in pairwise(sizes)) < MIB
    assert len(set(files)) == 1
    assert host_bytes < 96 * KIB
