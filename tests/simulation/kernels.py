"""What a chip's cores make of each kernel. They see only what a real GPU would: the kernel's
name, its constants, its grid and its push constants."""

import math
import struct
from collections import Counter
from functools import lru_cache

import numpy as np

from tests.simulation.caches import lap_miss_rate, random_miss_rate, set_loads
from vkbench.device.steps import Chain, Copy, HostCopy

LOOP_REGISTERS = 3
ATOMIC_NS = 1.5  # for the whole chip, with no contention
CONTENDED_ATOMIC_NS = 12
TEXEL_NS = 0.04
BRANCH_INSTRUCTIONS = 12  # to choose a path
LOCAL, CACHED = 1, 8


def resident_groups(chip, size, registers):
    """In one core: until its slots for workgroups, its warps or its registers run out."""
    slots = math.ceil(size / chip.warp) * chip.warp
    limits = [chip.groups_per_core, chip.threads_per_core // slots]
    if chip.register_file:
        grain = chip.register_grain
        allotted = math.ceil(min(registers, chip.registers) / grain) * grain
        limits.append(chip.register_file // (allotted * slots))
    return max(1, min(limits))


def resident_sharers(chip, size, shared_bytes):
    groups = resident_groups(chip, size, 16)
    if chip.shared_bytes is None:
        return groups
    return min(groups, chip.shared_bytes // (shared_bytes + chip.shared_reserve_bytes))


def hidden_dram_ns(chip):
    """A chip is built so that two loads in every thread hide its latency."""
    return min(chip.dram_ns, 32 * chip.cores * chip.threads_per_core / chip.dram_gbps)


class Kernels:
    def __init__(self, chip, seed=0):
        self.chip, self._rng = chip, np.random.default_rng(seed)
        self._iteration_ns = lru_cache(None)(self._iteration_ns)
        widths = chip.widths if chip.other_widths else ()
        self._by_width = {width: Kernels(chip.at(width), seed) for width in widths}

    def _compiled(self, kernel):
        """The cores as this kernel meets them: at the width it requires, or the compiler's."""
        info, size = self.chip.info, (*kernel.constants, 1)[0]
        if width := kernel.subgroup_size:
            assert width in info.subgroup_sizes and size <= width * info.max_workgroup_subgroups
            assert not (kernel.full_subgroups and size % width)
        registers = kernel.constants[1] + LOOP_REGISTERS if kernel.shader == "registers" else 16
        return self._by_width[width or self.chip.compiled_width(size, registers)]

    def work_ns(self, step):
        """At full clock and undisturbed. A chase has a memory, and is not here."""
        chip = self.chip
        if isinstance(step, HostCopy):
            is_slow = step.timed == "read" and not step.source.flags & CACHED
            return step.size_bytes / (chip.uncached_read_gbps if is_slow else chip.host_gbps)
        if isinstance(step, Copy):
            return 2 * step.size_bytes / chip.dram_gbps
        if isinstance(step, Chain):
            return step.length * chip.link_ns[step.between]
        if self._by_width:
            return self._compiled(step.kernel).work_ns(step)
        push, shader = step.push, step.kernel.shader
        match shader.partition(".")[0]:
            case "collect_proof":
                return 8 * push[0] / chip.dram_gbps
            case "atomic_check":
                return push[5] * push[6] * 64 / chip.dram_gbps
            case "build_ring":
                return (push[1] - push[0]) * push[7] * 64 / chip.dram_gbps
            case "pattern":
                return (push[1] - push[0]) * 16 / chip.dram_gbps
            case "empty":
                return chip.launch_ns * step.groups
            case "tickets":
                return 100_000
        looping_ns = push[0] * self._iteration_ns(
            shader, step.kernel.constants, step.groups, push[2:]
        )
        flags = getattr(step.bindings[-1], "flags", None)
        if flags is not None and chip.info.kind == "discrete" and not flags & LOCAL:
            size, loads = step.kernel.constants[:2]
            looping_ns = push[0] * step.groups * size * loads * 16 / chip.bus_gbps
        # Workgroups start one after another, while the earlier ones run.
        return max(looping_ns, chip.launch_ns * step.groups)

    def written(self, step):
        """What this dispatch leaves in its last buffer, if the host will look at it."""
        if self._by_width:
            return self._compiled(step.kernel).written(step)
        chip, constants, push = self.chip, step.kernel.constants, step.push
        match step.kernel.shader:
            case "shader_clock":
                return struct.pack("<I", round(self.work_ns(step) * chip.clock_ghz))
            case "registers" | "shared_use" as shader:
                size, held = constants
                fit = chip.cores * (
                    resident_groups(chip, size, held + LOOP_REGISTERS)
                    if shader == "registers"
                    else resident_sharers(chip, size, 4 * held)
                )
                started = math.ceil(push[0] * self._linger_ns() / chip.launch_ns)
                return struct.pack("<III", 0, min(step.groups, fit, started), 0)
            case "tickets":
                arrivals = self._arrivals(step.groups, *constants)
                return arrivals.argsort(kind="stable").argsort().astype("<i4").tobytes()
        return None

    def _arrivals(self, groups, size, staggered=False):
        """When each thread of each workgroup draws its ticket, in the time between two warps."""
        chip, thread = self.chip, np.arange(size)
        team = thread // (chip.warp * chip.warps_in_step)
        arrivals = team + self._rng.normal(0, chip.warp_jitter, (groups, team[-1] + 1))[:, team]
        if chip.ticket_lanes:
            arrivals += 1e-6 * (thread % chip.warp // chip.ticket_lanes)
        # A warp waits as long as its first lane, and a turn of that takes several warps' time.
        return arrivals + staggered * (size - thread // chip.warp * chip.warp)

    def _iteration_ns(self, shader, constants, groups, push):
        name, _, variant = shader.partition(".")
        return getattr(self, f"_{name}")(variant, constants, groups, push)

    def _instruction_ns(self, size, groups, chains):
        """One in every thread. Workgroups are dealt to cores, and a core's warps to its engines."""
        chip = self.chip
        per_core, resident = math.ceil(groups / chip.cores), resident_groups(chip, size, 16)
        part = min(chip.warp, chip.idle_lanes_skipped or chip.warp)
        issued = math.ceil(size / part) * part / (math.ceil(size / chip.warp) * chip.warp)

        def wave_cycles(count):
            warps = math.ceil(count * math.ceil(size / chip.warp) / chip.engines)
            alone = max(chip.fma_cycles / chains, chip.warp_issue_cycles)
            return max(warps * issued * chip.issue_cycles, alone) if count else 0

        waves, rest = divmod(per_core, resident)
        return (waves * wave_cycles(resident) + wave_cycles(rest)) / chip.clock_ghz

    def _linger_ns(self):
        return self.chip.caches["buffer"][-1].latency_ns

    def _busy(self, _, constants, groups, push):
        size, chains, fmas = constants
        return (fmas + self.chip.loop_instructions) * self._instruction_ns(size, groups, chains)

    def _shader_clock(self, *_):
        return (128 * self.chip.fma_cycles + 20) / self.chip.clock_ghz

    def _registers(self, _, constants, groups, push):
        chip, (size, live) = self.chip, constants
        if push[-1]:
            resident = resident_groups(chip, size, live + LOOP_REGISTERS) * chip.cores
            return self._linger_ns() * math.ceil(groups / resident)
        # A spilled value is stored and loaded in each iteration, which waits for that once.
        spilled = max(0, live + LOOP_REGISTERS - chip.registers)
        instructions = live + chip.loop_instructions + spilled * chip.spill_instructions
        waiting_ns = 2 * chip.caches["buffer"][0].latency_ns * (spilled > 0)
        return instructions * self._instruction_ns(size, 1, live) + waiting_ns

    def _vec_width(self, variant, constants, groups, push):
        """A load takes a full slot however narrow it is; each part of a split one spans it all."""
        chip, words = self.chip, int(variant) * constants[1]
        loads, slot_bytes = math.ceil(words / chip.vector_words), 4 * max(words, chip.vector_words)
        return 8 * constants[0] * loads * slot_bytes * chip.cores / chip.caches["buffer"][0].gbps

    def _shared_chase(self, _, constants, groups, push):
        chip = self.chip
        words = [lane * push[0] for lane in range(constants[0])]
        if chip.banks:
            turns = max(Counter(word % chip.banks for word in words).values())
        else:
            turns = len({4 * word // chip.line_bytes for word in words})
        return 16 * (chip.shared_ns + 2 * (turns - 1) / chip.clock_ghz)

    def _read(self, path, constants, groups, push):
        """The level that its share of the traffic keeps busiest sets the pace."""
        chip, (size, loads, one_pass) = self.chip, constants[:3]
        levels = chip.caches["buffer" if path == "shared" else path]
        rates = [*(each.gbps for each in levels), chip.dram_gbps]
        cost, reaching = math.ceil(groups / chip.cores) * chip.cores / groups / rates[0], 1.0
        for level, rate in zip(levels * (path != "shared"), rates[1:], strict=False):
            sets = set_loads(level, push[1] + 1, 16, (0,), chip.tlb.page_bytes, "stream")
            reaching = min(reaching, (lap_miss_rate if one_pass else random_miss_rate)(level, sets))
            cost = max(cost, reaching / rate)
        return groups * size * loads * 16 * cost

    def _in_flight(self, _, constants, groups, push):
        chip, (size, loads) = self.chip, constants
        waves = math.ceil(groups / (chip.cores * resident_groups(chip, size, 16)))
        return max(groups * size * loads * 16 / chip.dram_gbps, waves * hidden_dram_ns(chip))

    def _access(self, verb, constants, groups, push):
        """Whole sectors move, and one that is partly written is read first."""
        chip, (size, accesses, shuffled), (stride, offset) = self.chip, constants, push[:2]
        moved = min(4 * stride, chip.sector_bytes) + (offset > 0) * chip.sector_bytes / chip.warp
        moved *= (1 + (verb == "write" and stride > 1)) * (1 + shuffled)
        return groups * size * accesses * moved / chip.dram_gbps

    def _texels(self, variant, constants, groups, push):
        """Images are written at half the rate."""
        holder, texel, verb = variant.split("_")
        moved = (8 if texel == "rgba16f" else 16) * (1 + ((holder, verb) == ("image", "write")))
        return groups * constants[0] * constants[1] * moved / self.chip.dram_gbps

    def _shared_use(self, _, constants, groups, push):
        resident = resident_sharers(self.chip, constants[0], 4 * constants[1]) * self.chip.cores
        return self._linger_ns() * math.ceil(groups / resident)

    def _branch(self, _, constants, groups, push):
        (size, fmas), paths = constants, min(push[0], self.chip.warp)
        return (paths * fmas + BRANCH_INSTRUCTIONS) * self._instruction_ns(size, groups, 4)

    def _write(self, _, constants, groups, push):
        size, loads, copy = constants
        return groups * size * loads * 16 * (1 + copy) / (0.9 * self.chip.dram_gbps)

    # The rest are rough figures, so that a whole run takes a plausible time.

    def _steps(self, constants, groups, cycles):
        size, chains, steps = constants[:3]
        return chains * steps * cycles * self._instruction_ns(size, groups, chains)

    def _arithmetic(self, variant, constants, groups, push):
        return self._steps(constants, groups, int(variant[-1]) * (4 if "int" in variant else 1))

    def _functions(self, variant, constants, groups, push):
        return self._steps(constants, groups, int(variant[-1]) * (40 if "int" in variant else 8))

    def _subgroup_chain(self, variant, constants, groups, push):
        return self._steps(constants, groups, 4 if variant == "shuffle" else 30)

    def _barrier_chain(self, _, constants, groups, push):
        return self._steps((constants[0], 1, constants[1]), groups, 30)

    def _texture_rate(self, _, constants, groups, push):
        return groups * constants[0] * constants[1] * TEXEL_NS

    def _intensity(self, _, constants, groups, push):
        size, loads, fmas = constants
        gbps = self.chip.dram_gbps if push[1] else self.chip.caches["buffer"][0].gbps
        fma_ns = self._instruction_ns(size, groups, 8)
        return loads * max(groups * size * 16 / gbps, 4 * fmas * fma_ns)

    def _atomic(self, _, constants, groups, push):
        threads, (contention, padding), chained = constants[0] * groups, push[:2], constants[5]
        last = self.chip.caches["buffer"][-1]
        if chained:
            return threads * last.latency_ns
        missing = threads // contention * min(64, 4 * padding) > last.size_bytes
        return max(threads * ATOMIC_NS * (1 + 3 * missing), contention * CONTENDED_ATOMIC_NS)
