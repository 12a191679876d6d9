"""A GPU made of formulas, in place of the measuring call. It sees only what a real one would:
the kernel's name, its constants, its grid and its push constants."""

import math
import random

from vkbench.device.limits import require_supported
from vkbench.model.notices import Notices
from vkbench.model.samples import Measurement, Sample

LOOP_REGISTERS = 3
PLACE_BYTES = {"buffer": 4, "constant": 16, "image": 16}
OUTLIER_SAMPLES = 0.03
OUTLIER_POINTS = 0.005
MISSED_THROTTLING = 0.03  # of the points in a throttling episode, those that the reference misses


def miss_rate(cache, size_bytes):
    octaves = math.log2(size_bytes / cache.size_bytes)
    if cache.miss_curve == "tail":
        return max(0.0, 1 - cache.size_bytes / size_bytes)
    if cache.miss_curve == "smooth":
        return 1 / (1 + math.exp(-min(50, max(-50, 6 * octaves))))
    start, width = (0, 0.15) if cache.miss_curve == "cliff" else (-0.3, 0.8)
    return min(1.0, max(0.0, (octaves - start) / width))


class SimulatedBench:
    max_dispatch_ms = 200

    def __init__(self, chip, seed=0):
        self.chip, self.device, self.effort, self.notices = chip, chip.info, 1.0, Notices()
        self.measurements = 0
        self._rng = random.Random(seed)
        start = self._rng.randrange(900)
        self.episode = range(start, start + self._rng.randint(5, 25) * chip.throttles)

    def busy_threads(self):
        return max(128, self.chip.cores * self.chip.engines * self.chip.warp)

    def start_afresh(self):
        pass

    def statistics(self, dispatch):
        return {}

    def measure(self, job):
        require_supported(job.all_steps, self.device)
        rng, step = self._rng, job.step
        name, _, variant = step.kernel.shader.partition(".")
        model = getattr(self, f"_{name}")
        iteration_ns, observed = model(variant, step.kernel.constants, step.groups, step.push)
        self.measurements += 1
        slowdown = 1.5 if self.measurements in self.episode else 1.0
        iteration_ns *= slowdown * (rng.uniform(1.3, 2) if rng.random() < OUTLIER_POINTS else 1)
        count = job.iterations or max(1, int(job.target_ms * 1e6 / iteration_ns))
        # Noise this large never looks steady, so the real loop samples until its time is up.
        samples = max(job.min_samples, min(20, int(job.max_seconds * 1e3 / job.target_ms / 1.5)))
        noticed = slowdown > 1 and rng.random() > MISSED_THROTTLING
        return Measurement(
            tuple(Sample(count, count * iteration_ns * self._jitter()) for _ in range(samples)),
            "native",
            slowdown=slowdown if noticed else 1.0,
            flagged=noticed,
            observed=(observed,) if observed else (),
        )

    def _jitter(self):
        spike = self._rng.uniform(1.5, 4) if self._rng.random() < OUTLIER_SAMPLES else 1
        return spike * self._rng.lognormvariate(0, self.chip.noise)

    def _resident(self, size, registers):
        chip = self.chip
        slots = math.ceil(size / chip.warp) * chip.warp
        limits = [chip.groups_per_core, chip.threads_per_core // slots]
        if chip.register_file:
            allotted = math.ceil(min(registers, chip.registers) / 8) * 8
            limits.append(chip.register_file // (allotted * slots))
        return max(1, min(limits))

    def _fma_ns(self, size, groups, chains):
        """One FMA in every thread of the grid."""
        chip = self.chip
        per_core, resident = math.ceil(groups / chip.cores), self._resident(size, 16)

        def wave_cycles(count):
            warps = math.ceil(count * math.ceil(size / chip.warp) / chip.engines)
            return max(warps * chip.issue_cycles, chip.fma_cycles / chains) if count else 0

        waves, rest = divmod(per_core, resident)
        return (waves * wave_cycles(resident) + wave_cycles(rest)) / chip.clock_ghz

    def _busy(self, _, constants, groups, push):
        size, chains, fmas = constants
        return (fmas + 3) * self._fma_ns(size, groups, chains), ()

    def _shader_clock(self, *_):
        cycles = 128 * self.chip.fma_cycles + 20
        return cycles / self.chip.clock_ghz, (cycles * 100, 100)

    def _tickets(self, _, constants, groups, push):
        edges = range(self.chip.warp, constants[0], self.chip.warp)
        return 5000, tuple(at for _ in range(groups) for at in edges if self._rng.random() < 0.4)

    def _registers(self, _, constants, groups, push):
        size, live = constants
        if push[-1]:
            resident = self._resident(size, live + LOOP_REGISTERS) * self.chip.cores
            return self.chip.dram_ns * math.ceil(groups / resident), (min(groups, resident),)
        spilled = max(0, live + LOOP_REGISTERS - self.chip.registers)
        penalty = 1 + min(8, 0.6 * spilled**0.7)
        return (live + 3) * penalty * self._fma_ns(size, 1, 8), ()

    def _vec_width(self, variant, constants, groups, push):
        words, best = int(variant) * constants[1], self.chip.vector_words
        efficiency = (words / best) ** 0.5 if words <= best else best / words
        return constants[0] * 32 * words / (efficiency * self.chip.caches["buffer"][0].gbps), ()

    def _latency_ns(self, path, held_bytes, span_bytes):
        chip, levels = self.chip, self.chip.caches[path]
        latencies = [*(cache.latency_ns for cache in levels), chip.dram_ns]
        total, reaching = latencies[0], 1.0
        for cache, near, far in zip(levels, latencies, latencies[1:], strict=False):
            reaching *= miss_rate(cache, held_bytes)
            total += reaching * (far - near)
        start, share = chip.translation
        return total * (1 + share * min(1, max(0, math.log2(span_bytes / start) / 4)))

    def _chase(self, path, constants, groups, push):
        blocks, _, pitch, lanes, _, hop = push[-6:]
        chip, unit = self.chip, PLACE_BYTES[path]
        width, height = chip.image_patch
        line_bytes = width * height * 16 if path == "image" else chip.line_bytes
        block_bytes = {"buffer": 128, "image": 256}[path] if lanes > 1 else line_bytes
        span_bytes = blocks * pitch * unit
        load_ns = self._latency_ns(path, min(span_bytes, blocks * block_bytes), span_bytes)
        if hop != 0xFFFFFFFF:
            bits = f"{hop:08b}"
            in_patch = int(bits[1::2], 2) < width and int(bits[::2], 2) < height
            hits = in_patch if path == "image" else hop * unit < chip.sector_bytes
            load_ns = (load_ns + chip.caches[path][0].latency_ns) / 2 if hits else load_ns
        return 16 * load_ns, ()

    def _shared_chase(self, _, constants, groups, push):
        chip, lanes, stride = self.chip, constants[0], push[0]
        if chip.banks:
            ways = math.ceil(lanes / (chip.banks // math.gcd(stride, chip.banks)))
        else:
            ways = min(lanes, math.ceil(lanes * stride * 4 / chip.line_bytes))
        return 16 * (chip.shared_ns + 2 * (ways - 1) / chip.clock_ghz), ()

    def _read(self, path, constants, groups, push):
        size, loads, one_pass = constants[:3]
        size_bytes = (push[1] + 1) * 16
        levels = self.chip.caches["buffer" if path == "shared" else path]
        rates = [*(cache.gbps for cache in levels), self.chip.dram_gbps]
        cost, reaching = 1 / rates[0], float(path != "shared")
        for cache, rate in zip(levels, rates[1:], strict=True):
            fits = cache.size_bytes / size_bytes
            reaching = min(reaching, float(fits < 1) if one_pass else max(0.0, 1 - fits))
            cost = max(cost, reaching / rate)
        return groups * size * loads * 16 * cost, ()

    def _write(self, _, constants, groups, push):
        size, loads, copy = constants
        return groups * size * loads * 16 * (1 + copy) / (0.9 * self.chip.dram_gbps), ()
