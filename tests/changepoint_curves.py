"""Seeded latency curves with known capacities, shaped like those of each vendor's GPUs.

The miss rates come from cache behaviour and differ on purpose from the shapes that `segment` fits.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vkbench.analysis.changepoints import refine, segment

KIB, MIB = 2**10, 2**20

# For each level: the range of its capacity, and of the factor by which a miss is slower.
FAMILIES = {
    "rdna": [
        (16 * KIB, 32 * KIB, 1.3, 2.0),
        (128 * KIB, 256 * KIB, 1.3, 1.8),
        (2 * MIB, 6 * MIB, 1.3, 1.9),
        (32 * MIB, 128 * MIB, 1.3, 1.8),
    ],
    "gcn": [(16 * KIB, 16 * KIB, 1.6, 2.5), (512 * KIB, 8 * MIB, 1.4, 2.0)],
    "intel": [(64 * KIB, 256 * KIB, 2.0, 4.0), (3 * MIB, 18 * MIB, 1.6, 3.0)],
    "apple": [
        (8 * KIB, 8 * KIB, 1.5, 2.5),
        (256 * KIB, 1536 * KIB, 1.8, 3.0),
        (8 * MIB, 48 * MIB, 1.2, 1.5),
    ],
    "adreno": [(1 * KIB, 2 * KIB, 1.2, 1.6), (128 * KIB, 1 * MIB, 1.6, 3.0)],
    "mali": [(8 * KIB, 64 * KIB, 1.5, 3.0), (256 * KIB, 2 * MIB, 1.8, 4.0)],
    "nvidia": [(24 * KIB, 224 * KIB, 3.0, 7.0), (2 * MIB, 72 * MIB, 1.5, 2.5)],
    "partitioned": [(128 * KIB, 224 * KIB, 4.0, 7.0), (20 * MIB, 30 * MIB, 1.6, 2.0)],
}
# A smaller step with a slow tail is the very curve that address translation gives.
MIN_TAIL_FACTOR = 1.6


@dataclass(frozen=True)
class Level:
    capacity: float
    factor: float
    policy: str
    # Ways for "lru", octaves of spread for "hashed".
    detail: float = 16
    # Signed height of a bump just after the edge.
    overshoot: float = 0.0

    def misses(self, size):
        load = size / self.capacity
        if self.policy == "lru":
            return np.clip((self.detail + 1) * (1 - 1 / load), 0, 1)
        if self.policy == "random":
            return np.clip(1 - 1 / load, 0, 1)
        return (1 + np.tanh(2 * np.log2(load) / self.detail)) / 2


@dataclass(frozen=True)
class Memory:
    levels: tuple[Level, ...]
    smallest: float
    largest: float
    noise: float = 0.0
    outlier_rate: float = 0.0
    drift: float = 0.0
    drift_start: float = MIB
    drift_octaves: float = 4.0

    def latency(self, size):
        size = np.asarray(size, dtype=float)
        latency, hit = np.full(size.shape, 30.0), 30.0
        for level in self.levels:
            latency += hit * (level.factor - 1) * level.misses(size)
            hit *= level.factor
            past = np.log2(size / level.capacity)
            latency *= 1 + level.overshoot * np.exp(-(((past - 0.7) / 0.25) ** 2))
        progress = np.clip(np.log2(size / self.drift_start) / self.drift_octaves, 0, 1)
        return latency * (1 + self.drift * progress)

    def measure(self, size, rng):
        latency = self.latency(size) * np.exp(rng.normal(0, self.noise, len(size)))
        spiked = rng.random(len(size)) < self.outlier_rate
        return latency * np.where(spiked, rng.uniform(1.3, 4, len(size)), 1)

    def sizes(self, per_octave, rng):
        start = np.log2(self.smallest) + rng.random() / per_octave
        return 2 ** np.arange(start, np.log2(self.largest), 1 / per_octave)


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_level(rng, capacity, factor, policies):
    policy = rng.choice([p for p in policies if p != "random" or factor >= MIN_TAIL_FACTOR])
    if policy == "lru":
        overshoot = rng.choice([0, 0, 0, 1, -1]) * rng.uniform(0.05, 0.2) * min(factor - 1, 1)
        return Level(capacity, factor, "lru", rng.choice([1, 4, 8, 16, 64]), overshoot)
    return Level(capacity, factor, policy, rng.uniform(0.2, 0.7 if factor < 1.6 else 1.3))


def random_memory(family, rng, noise):
    policies = ["lru", "hashed", "random"] + ["random"] * 2 * (family == "intel")
    levels = [
        random_level(rng, log_uniform(rng, small, large), rng.uniform(low, high), policies)
        for small, large, low, high in FAMILIES[family]
    ]
    if family == "partitioned":
        near = Level(levels[1].capacity, levels[1].factor, "hashed", rng.uniform(0.15, 0.35))
        whole = Level(near.capacity * 2, rng.uniform(1.25, 1.4), "lru", 8)
        levels[1:] = [near, whole]
    memory = Memory(
        tuple(levels),
        smallest=min(levels[0].capacity / 4, 2 * KIB),
        largest=max(levels[-1].capacity * 8, 64 * MIB),
        noise=noise,
        outlier_rate=rng.choice([0, 0.03]),
    )
    return with_drift(memory, rng) if rng.random() < 0.5 else memory


def with_drift(memory, rng):
    return replace(
        memory,
        drift=rng.uniform(0.1, 0.4),
        drift_start=log_uniform(rng, 256 * KIB, memory.largest / 8),
        drift_octaves=rng.uniform(2.5, 6),
    )


def sweep(measure, sizes, error, rounds=4):
    """Measures coarsely, refines as an aspect does, and returns the segmentation and all sizes."""
    latency = measure(sizes)
    for _ in range(rounds):
        more = np.array(refine(sizes, latency, error))
        if not len(more):
            break
        sizes, latency = np.append(sizes, more), np.append(latency, measure(more))
    return segment(sizes, latency, error), sizes


def score(memory, edges):
    """Counts capacities found and missed, and edges that match none.

    An edge is right if its interval holds the capacity to within 6% and its value is within 1.5x.
    """
    unmatched, right = list(edges), 0
    for level in memory.levels:
        for edge in unmatched:
            held = edge.low / 1.06 <= level.capacity <= edge.high * 1.06
            if held and 1 / 1.5 <= edge.value / level.capacity <= 1.5:
                unmatched.remove(edge)
                right += 1
                break
    return right, len(unmatched), len(memory.levels) - right


def rates(noise, seeds):
    """Right, wrong and missed edges after a refined sweep, as shares of the true cache levels."""
    counts = np.zeros(3)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        memory = random_memory([*FAMILIES][seed % len(FAMILIES)], rng, noise)
        error = noise if seed // len(FAMILIES) % 2 else None
        result, _ = sweep(partial(memory.measure, rng=rng), memory.sizes(2.5, rng), error)
        counts += score(memory, result.edges)
    return counts / (counts[0] + counts[2])


if __name__ == "__main__":
    for noise in (0, 0.02, 0.05):
        right, wrong, missed = rates(noise, range(2000, 2400))
        print(f"noise {noise:.0%}: right {right:.1%}, wrong {wrong:.1%}, missed {missed:.1%}")
