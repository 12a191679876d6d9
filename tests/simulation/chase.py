"""A pointer chase through a chip's caches, which remember what has run since the last lap."""

import math

from tests.simulation.caches import lap_miss_rate, set_loads, tlb_miss_rate

PLACE_BYTES = {"buffer": 4, "constant": 16, "image": 16}
NO_HOP = 0xFFFFFFFF
LOADS_PER_ITERATION = 16
BLOCKS_PER_TURN = 4  # that each slot of the warming loop has in flight


class Chase:
    """One ring on one allocation. A block was last read a lap ago, so it is enough to know how
    many blocks ago the caches were last disturbed."""

    def __init__(self, chip, path, words, allocation):
        self.chip, self.levels = chip, chip.caches[path]
        self.blocks, stride, pitch, self.lanes, lane_pitch, hop = words
        unit = PLACE_BYTES[path]
        self.offsets = tuple(lane * lane_pitch * unit for lane in range(self.lanes))
        self.paired = hop != NO_HOP
        self.hop_hits = self.paired and self._in_one_fetch(path, hop)
        self.offsets += (hop * unit,) * self.paired
        self.loads = [
            set_loads(
                each, self.blocks, pitch * unit, self.offsets, chip.tlb.page_bytes, allocation
            )
            for each in self.levels
        ]
        self.walk_ns = chip.tlb.walk_ns * tlb_miss_rate(chip.tlb, self.blocks, stride, pitch * unit)
        # Blocks still to be read before each of these has been made good.
        self.unread, self.near_cold, self.evicted = self.blocks, 0, 0
        self.foreign_bytes, self._block_ns = 0, {}

    def _in_one_fetch(self, path, hop):
        if path != "image":
            return hop * PLACE_BYTES[path] < self.chip.sector_bytes
        bits, (width, height) = f"{hop:08b}", self.chip.image_patch
        return int(bits[1::2], 2) < width and int(bits[::2], 2) < height

    def evict(self, foreign_bytes):
        self.near_cold = self.evicted = self.blocks
        self.foreign_bytes = foreign_bytes

    def block_ns(self):
        state = self.unread > 0, self.near_cold > 0, self.foreign_bytes * (self.evicted > 0)
        if state not in self._block_ns:
            self._block_ns[state] = self._latency_ns(*state)
        return self._block_ns[state]

    def _latency_ns(self, unread, near_cold, foreign_bytes):
        latencies = [*(each.latency_ns for each in self.levels), self.chip.dram_ns]
        total, reaching = latencies[0], 1.0
        for number, (level, loads) in enumerate(zip(self.levels, self.loads, strict=True)):
            if not (unread or (near_cold and number == 0)):
                hits = 1 - lap_miss_rate(level, loads, foreign_bytes)
                if level.policy == "random" and not self.paired:  # it waits for its slowest lane
                    hits **= len({each // level.line_bytes for each in self.offsets})
                reaching *= 1 - hits
            total += reaching * (latencies[number + 1] - latencies[number])
        second_ns = latencies[0] if self.hop_hits else total * self.paired
        return total + self.walk_ns + second_ns

    def dispatch(self, size, iterations, turns):
        """Yields each stretch of steady work in ns, and is told how much of it ran undisturbed."""
        self.near_cold = self.blocks
        abreast = size // self.lanes * BLOCKS_PER_TURN
        # One core warms the ring, and has only its own share of the bandwidth.
        fetch_ns = len(self.offsets) * 32 * self.chip.cores / self.levels[0].gbps
        chased = iterations * LOADS_PER_ITERATION // (1 + self.paired)
        for blocks, side_by_side in ((turns * abreast, abreast), (chased, 1)):
            left = blocks
            while left > 0:
                each_ns = self.block_ns() / side_by_side
                each_ns = max(each_ns, fetch_ns) if side_by_side > 1 else each_ns
                ahead = (left, self.unread, self.near_cold, self.evicted)
                wanted = min(each for each in ahead if each > 0)
                share, foreign_bytes = yield wanted * each_ns
                done = math.ceil(wanted * share)
                left -= done
                self.unread -= done
                self.near_cold -= done
                self.evicted -= done
                if foreign_bytes:
                    self.evict(foreign_bytes)
