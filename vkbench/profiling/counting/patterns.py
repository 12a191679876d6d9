"""From the addresses that warps kept, each access's segments and bank conflicts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vkbench.profiling.counting.accesses import Access
from vkbench.profiling.counting.counted import Geometry, Pattern
from vkbench.profiling.counting.instrument import NO_ADDRESS, SAMPLE_WORDS
from vkbench.profiling.counting.recording import Recording

Table = NDArray[np.int64]  # a row for each warp; IDLE where a lane took no part
IDLE = -1
BANK_BYTES = 4
WIDEST_ACCESS_BYTES = 16  # that one instruction moves, on any GPU
MAX_ACCESS_BYTES = 256  # of a larger struct or array, only so much is looked at


@dataclass(frozen=True)
class Samples:
    """One execution of an access by each of some warps."""

    addresses: Table
    before: Table  # each lane's last address in the same variable
    weights: NDArray[np.int64]  # how often each warp executed it


def samples_of(recording: Recording) -> dict[Access, Samples]:
    copy = recording.copy
    if not copy.sampled:
        return {}
    rows, found = _by_warp(recording.rows, copy.counters), {}
    columns = {block: 2 * at + 1 for at, block in enumerate(copy.blocks)}
    for at, access in enumerate(copy.sampled):
        first = copy.sample_at(at)
        draws, addresses, before = (rows[..., first + each] for each in range(SAMPLE_WORDS))
        # Lanes that were idle in the execution with the highest draw kept a lower one.
        took_part = (draws == draws.max(axis=1, keepdims=True)) & (draws > 0)
        weights = rows[..., columns[copy.program.counted_as[access.statement.block]]].sum(axis=1)
        if (ran := took_part.any(axis=1) & (weights > 0)).any():
            tables = (np.where(took_part, each, IDLE)[ran] for each in (addresses, before))
            found[access] = Samples(next(tables), next(tables), weights[ran])
    return found


def _by_warp(rows: NDArray[np.uint32], warp_column: int) -> NDArray[np.int64]:
    """By warp, lane and word, with zeros for the lanes that a warp lacks."""
    groups, threads, words = rows.shape
    names = (np.arange(groups)[:, None] * threads + rows[..., warp_column]).ravel()
    order = np.argsort(names, kind="stable")
    _, starts, warps = np.unique(names[order], return_index=True, return_inverse=True)
    lanes = np.arange(len(order)) - starts[warps]
    table = np.zeros((len(starts), lanes.max() + 1, words), np.int64)
    table[warps, lanes] = rows.reshape(-1, words)[order]
    return table


def pattern_of(access: Access, samples: Samples, geometry: Geometry) -> Pattern:
    addresses, before, weights = samples.addresses, samples.before, samples.weights
    size = min(access.size_bytes, MAX_ACCESS_BYTES)
    distinct_bytes = _count(addresses) * size
    if access.memory == "shared":
        segments = new = requests = _bank_passes(_touched(addresses, size, BANK_BYTES), geometry)
        least = least_requests = -(-distinct_bytes // (BANK_BYTES * geometry.banks))
    else:
        touched = _touched(addresses, size, geometry.sector_bytes)
        earlier = _touched(before, size, geometry.sector_bytes)
        segments, new = _count(touched), _count(np.hstack([touched, earlier])) - _count(earlier)
        requests = _count(_touched(addresses, size, geometry.line_bytes))
        least = -(-distinct_bytes // geometry.sector_bytes)
        least_requests = -(-distinct_bytes // geometry.line_bytes)
    is_plain = access.direction != "atomic"
    has_last = (before != NO_ADDRESS).all(axis=1) & is_plain
    repeats = has_last & (addresses == before).all(axis=1)
    same_chunk = addresses // WIDEST_ACCESS_BYTES == before // WIDEST_ACCESS_BYTES
    merged = np.where(has_last & same_chunk.all(axis=1), 0, requests)
    kept = weights * ~repeats if not repeats.all() else weights
    seen = addresses[addresses != IDLE]
    return Pattern(
        len(weights),
        _mean(segments, weights),
        _mean(least, weights),
        int(seen.max() - seen.min()) + access.size_bytes,
        _mean(repeats, weights),
        *(
            _mean(each, kept) * access.size_bytes / size
            for each in (distinct_bytes, new, requests, least_requests, merged)
        ),
    )


def _mean(values: NDArray[np.generic], weights: NDArray[np.int64]) -> float:
    return float(np.average(values.astype(float), weights=weights))


def _touched(addresses: Table, size_bytes: int, unit_bytes: int) -> Table:
    """The units that these accesses reach into, some more than once."""
    offsets = np.array([*range(0, size_bytes, unit_bytes), size_bytes - 1])
    starts = addresses[..., None]
    return np.where(starts == IDLE, IDLE, (starts + offsets) // unit_bytes).reshape(len(starts), -1)


def _once_each(table: Table) -> Table:
    ordered = np.sort(table, axis=1)
    return np.where(np.diff(ordered, axis=1, prepend=IDLE) == 0, IDLE, ordered)


def _count(table: Table) -> NDArray[np.int64]:
    counts: NDArray[np.int64] = (_once_each(table) != IDLE).sum(axis=1)
    return counts


def _bank_passes(words: Table, geometry: Geometry) -> NDArray[np.int64]:
    """The most different words in one bank. Lanes that want the same word get it together."""
    distinct, banks = _once_each(words), geometry.banks
    cells = (np.arange(len(words))[:, None] * banks + distinct % banks)[distinct != IDLE]
    passes: NDArray[np.int64] = (
        np.bincount(cells, minlength=len(words) * banks).reshape(-1, banks).max(axis=1)
    )
    return passes
