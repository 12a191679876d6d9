"""Mali's description and counters, from Arm's kernel driver behind /dev/mali0."""

import struct
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from vkbench.device.drivers.mali_layouts import (
    CORE,
    FRONT_END,
    MEMORY,
    PRODUCTS,
    TILER,
    figures_of,
    layout_of,
)
from vkbench.device.drivers.source import NO_PHONE_YET, Ask, Figures, Tally
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError

# The keys of the driver's properties.
_LOG2_SLICE_BYTES, _SLICES, _CORE_MASK, _L2_FEATURES, _GPU_ID = 14, 15, 25, 29, 55
_GROUPS, _FIRST_GROUP = 62, 64
_DUMP_VALUES = 64  # in each block of vinstr's dump
_SATURATED = 0xFFFF_FFFF
# By whether the GPU has command streams: the driver's major version, the minor one from which it
# has kinstr_prfcnt, and that from which it lacks vinstr.
_VERSIONS = {False: (11, 34, 40), True: (1, 10, 21)}
_LAST_VINSTR_ARCHITECTURE = 10  # later ones have more counters than its blocks hold

Block = tuple[int, Sequence[int]]


@dataclass(frozen=True)
class Mali:
    has_streams: bool
    version: tuple[int, int]
    gpu_id: int
    core_mask: int
    slices: int
    slice_bytes: int
    bus_bytes: int

    @property
    def model(self) -> tuple[int, int]:
        """The architecture and the product. An id whose old field is full has 64 bits."""
        if self.gpu_id >> 28 & 0xF == 0xF:
            return self.gpu_id >> 56, self.gpu_id >> 32 & 0xFF
        is_t600 = self.gpu_id >> 16 == 0x6956  # from before the fields were fixed
        return 0 if is_t600 else self.gpu_id >> 28 & 0xF, self.gpu_id >> 16 & 0xF


def describe(ask: Ask) -> Mali:
    has_streams, major, minor, packed = ask("mali describe")
    if major != _VERSIONS[bool(has_streams)][0]:
        raise UnsupportedError(f"version {major}.{minor} of Mali's kernel driver is unknown")
    try:
        known = dict(_properties(b64decode(packed)))
        mask = 0
        for group in range(known.get(_GROUPS, 0)):
            mask |= known[_FIRST_GROUP + group]
        return Mali(
            bool(has_streams),
            (major, minor),
            known[_GPU_ID],
            mask or known[_CORE_MASK],
            known[_SLICES],
            slice_bytes=1 << (known[_LOG2_SLICE_BYTES] & 0xFF),
            bus_bytes=(1 << (known[_L2_FEATURES] >> 24 & 0xFF)) // 8,
        )
    except (KeyError, struct.error):
        raise UnsupportedError("Mali's kernel driver gave only a part of its properties") from None


def _properties(packed: bytes) -> Iterator[tuple[int, int]]:
    """Each is a word, whose two low bits give the size of the value after it."""
    at = 0
    while at < len(packed):
        (word,) = struct.unpack_from("<I", packed, at)
        yield word >> 2, struct.unpack_from("<" + "BHIQ"[word & 3], packed, at + 4)[0]
        at += 4 + (1 << (word & 3))


def with_claims(device: DeviceInfo, ask: Ask) -> DeviceInfo:
    """Vulkan has no word for the number of cores or the size of a cache."""
    with suppress(UnsupportedError):
        mali = describe(ask)
        cores, l2_bytes = mali.core_mask.bit_count(), mali.slices * mali.slice_bytes
        device = replace(device, stated_cores=cores, stated_l2_bytes=l2_bytes)
    ask("mali close")
    return device


class MaliCounters:
    def __init__(self, ask: Ask) -> None:
        self._ask, self._mali = ask, describe(ask)
        architecture, product = self._mali.model
        if product not in PRODUCTS.get(architecture, ()):
            raise UnsupportedError(f"the counters of the Mali {self._mali.gpu_id:#x} are unknown")
        self._layout = layout_of(architecture, product)
        self._sampled_ns: int | None = None
        self._is_vinstr = self._start() == "vinstr"
        self.name = f"Mali's {'vinstr' if self._is_vinstr else 'kinstr_prfcnt'} ({NO_PHONE_YET})"

    def _start(self) -> str:
        """Arm's own tools prefer vinstr where a driver has both."""
        _, first_kinstr, past_vinstr = _VERSIONS[self._mali.has_streams]
        minor, refusals = self._mali.version[1], []
        has_vinstr = minor < past_vinstr and self._mali.model[0] <= _LAST_VINSTR_ARCHITECTURE
        for interface in ["vinstr"] * has_vinstr + ["kinstr"] * (minor >= first_kinstr):
            try:
                self._ask(f"mali {interface}")
            except UnsupportedError as error:
                refusals.append(str(error))
            else:
                return interface
        raise UnsupportedError("; ".join(refusals) or "this Mali's driver is too old for it")

    def sample(self) -> Tally | None:
        packed, is_whole, (top, own), now_ns = self._ask("mali sample")
        before_ns, self._sampled_ns = self._sampled_ns, now_ns
        blocks = list(self._blocks(packed)) if is_whole else []
        present = Counter(kind for kind, _ in blocks)
        wanted = {FRONT_END: 1, MEMORY: self._mali.slices, CORE: self._mali.core_mask.bit_count()}
        if before_ns is None or any(present[kind] < count for kind, count in wanted.items()):
            return None
        tally = Counter({"ns": now_ns - before_ns, "top_clock": top, "core_clock": own})
        for kind, values in blocks:
            for name, index in self._layout.get(kind, {}).items():
                if index >= len(values) or (self._is_vinstr and values[index] == _SATURATED):
                    return None
                tally[name] += values[index]
        return dict(tally)

    def _blocks(self, packed: Sequence[tuple[int, str]]) -> Iterator[Block]:
        if not self._is_vinstr:
            yield from ((kind, memoryview(b64decode(text)).cast("Q")) for kind, text in packed)
            return
        mask = self._mali.core_mask  # a dump has a block for each absent core, too
        cores = [CORE if mask >> bit & 1 else None for bit in range(mask.bit_length())]
        dump, size = b64decode(packed[0][1]), 4 * _DUMP_VALUES
        for at, kind in enumerate([FRONT_END, TILER, *[MEMORY] * self._mali.slices, *cores]):
            if kind is not None and (at + 1) * size <= len(dump):
                yield kind, struct.unpack_from(f"<{_DUMP_VALUES}I", dump, at * size)

    def figures(self, tally: Tally) -> Figures:
        mali = self._mali
        return figures_of(
            tally, mali.model[0], mali.core_mask.bit_count(), mali.slices, mali.bus_bytes
        )

    def close(self) -> None:
        self._ask("mali close")
