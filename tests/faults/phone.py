"""A chip as slow as the Pixel 4's, with a cost for every kernel, under the real timing loop."""

from dataclasses import dataclass, replace

from tests.faults.fake_gpu import FakeGpu
from tests.simulation.chips import Cache, Chip
from tests.simulation.gpu import SimulatedBench
from vkbench.aspects.registry import ASPECTS
from vkbench.atomics import sweep as atomic_sweep
from vkbench.device.steps import Copy
from vkbench.measure.bench import DeviceBench
from vkbench.measure.job import Verdict
from vkbench.model.device import DeviceInfo
from vkbench.model.units import GIB, KIB
from vkbench.probe.running import read_aspect, sweep_aspect

CACHE = Cache(128 * KIB, 113, 96, "ramp")
PIXEL_4 = Chip(
    family="adreno",
    info=DeviceInfo(
        "as slow as a Pixel 4",
        kind="integrated",
        subgroup_size=64,
        max_workgroup_size=1024,
        max_shared_bytes=32 * KIB,
        max_uniform_bytes=64 * KIB,
        max_storage_bytes=GIB // 2,
        max_image_size=16384,
        heap_bytes=6 * GIB,
        timestamp_bits=48,
        features=("shaderFloat16", "shaderInt16", "subgroupShuffle", "subgroupArithmetic"),
    ),
    warp=64,
    cores=3,
    engines=4,
    issue_cycles=1,
    fma_cycles=6,
    clock_ghz=0.58,  # 768 lanes: 890 GFLOP/s
    threads_per_core=2048,
    groups_per_core=32,
    registers=184,
    register_file=98304,
    vector_words=4,
    line_bytes=64,
    sector_bytes=64,
    image_patch=(2, 1),
    banks=32,
    shared_ns=60,
    caches={
        "buffer": (CACHE,),
        "image": (Cache(KIB, 70, 96, "ramp"), CACHE),
        "constant": (Cache(2 * KIB, 60, 96, "ramp"), CACHE),
    },
    dram_ns=350,
    dram_gbps=30,
    translation=(GIB, 0),
)
ATOMIC_NS = 1.5  # for the whole chip, with no contention
CONTENDED_ATOMIC_NS = 12
TEXEL_NS = 0.04


class Costs(SimulatedBench):
    """Rough figures for the kernels that the simulated GPU has no model of."""

    def _steps(self, constants, groups, cycles=1):
        size, chains, steps = constants[:3]
        return chains * steps * cycles * self._fma_ns(size, groups, chains), ()

    def _arithmetic(self, variant, constants, groups, push):
        return self._steps(constants, groups, int(variant[-1]) * (4 if "int" in variant else 1))

    def _functions(self, variant, constants, groups, push):
        return self._steps(constants, groups, int(variant[-1]) * (40 if "int" in variant else 8))

    def _subgroup_chain(self, variant, constants, groups, push):
        return self._steps(constants, groups, 4 if variant == "shuffle" else 30)

    def _barrier_chain(self, _, constants, groups, push):
        return self._steps((constants[0], 1, constants[1]), groups, 30)

    def _texture_rate(self, _, constants, groups, push):
        return groups * constants[0] * constants[1] * TEXEL_NS, ()

    def _intensity(self, _, constants, groups, push):
        size, loads, fmas = constants
        gbps = self.chip.dram_gbps if push[1] else CACHE.gbps
        return loads * max(groups * size * 16 / gbps, 4 * fmas * self._fma_ns(size, groups, 8)), ()

    def _atomic(self, _, constants, groups, push):
        threads, (contention, padding), chained = constants[0] * groups, push[:2], constants[5]
        if chained:
            return threads * CACHE.latency_ns, ()
        missing = threads // contention * min(64, 4 * padding) > CACHE.size_bytes
        return max(threads * ATOMIC_NS * (1 + 3 * missing), contention * CONTENDED_ATOMIC_NS), ()

    def iteration(self, step, push):
        name, _, variant = step.kernel.shader.partition(".")
        return getattr(self, f"_{name}")(variant, step.kernel.constants, step.groups, push)

    def dispatch_ns(self, step):
        chip, push = self.chip, step.push
        match step.kernel.shader.partition(".")[0]:
            case "collect_proof":
                return 8 * push[0] / chip.dram_gbps
            case "atomic_check":
                return push[5] * push[6] * 64 / chip.dram_gbps
            case "build_ring":
                return (push[1] - push[0]) * push[7] * 64 / chip.dram_gbps
            case "pattern":
                return (push[1] - push[0]) * 16 / chip.dram_gbps
            case "empty":
                return 20 * step.groups
            case "tickets":
                return 100_000
            case "chase":  # a warming turn waits for four loads
                return (push[0] + push[2] / 4) * self.iteration(step, push[2:])[0]
        return push[0] * self.iteration(step, push[2:])[0]


class Phone(FakeGpu):
    submit_ns = 500_000
    compile_seconds = 0.3
    noise = 0.005

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch, PIXEL_4.info)
        self.costs = Costs(PIXEL_4)
        monkeypatch.setattr(atomic_sweep, "time", self.clock)

    def work_ns(self, step):
        if isinstance(step, Copy):
            return 2 * step.size_bytes / PIXEL_4.dram_gbps
        return self.costs.dispatch_ns(step)


@dataclass(frozen=True)
class Granted:
    """Takes the steps of a proof, which cost time, and finds what the model says."""

    check: object
    observed: tuple

    def __getattr__(self, name):
        return getattr(self.check, name)

    def judge(self, dispatched, reads):
        return Verdict(0, self.observed)


class PhoneBench(DeviceBench):
    def measure(self, job):
        observes = job.name in ("tickets", "registers")
        observed = self.gpu.costs.iteration(job.step, job.step.push)[1] if observes else ()
        return super().measure(replace(job, check=Granted(job.check, observed)))


def run_all(phone):
    """Every aspect's result, with its simulated seconds."""
    bench, results = PhoneBench(phone), {}
    for aspect in ASPECTS.values():
        context, began = aspect.context(phone.info, results), phone.clock.now
        table = sweep_aspect(aspect, bench, context)
        results[aspect.name] = read_aspect(aspect, table, context, phone.clock.now - began)
    return results
