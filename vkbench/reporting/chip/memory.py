"""Which boxes and arrows the memory side of the diagram has. Nothing here knows a coordinate.

Each path from the core to DRAM is a lane. Levels of equal size on neighbouring lanes are one box,
except where both are a lane's first: many GPUs give texture and buffer caches the same size.
"""

from dataclasses import dataclass, field

from vkbench.aspects.levels import PATHS, Level, memory_levels
from vkbench.model.findings import Finding, Report
from vkbench.model.units import format_bytes
from vkbench.reporting.chip.facts import Fact, absence, fact, unknown
from vkbench.reporting.text import format_rate
from vkbench.reporting.trusted import clock_key

LANES = ("texture", "buffer", "constant", "shared")
TEXTURE, BUFFER, CONSTANT, SHARED = range(4)
_PATHS = {BUFFER: "buffer", TEXTURE: "image", CONSTANT: "constant"}
_LINES = {BUFFER: "BufferCachelineSize", TEXTURE: "ImageCachelineSize"}
# One cache seen by two paths differs by less than this, and two levels of one path by more.
SAME_SIZE = 1.25


@dataclass(eq=False)
class Box:
    title: str
    size: Fact
    lanes: list[int]
    details: list[tuple[int | None, Fact]] = field(default_factory=list)  # each with its lane
    found: bool = True
    depth: int = 0
    is_allotted: bool = False  # by the driver, out of what the chip has


@dataclass(frozen=True)
class Link:
    """Reads flow from `far` towards `near`, which is None for the core."""

    lane: int
    near: Box | None
    far: Box
    rate: Fact | None


@dataclass(frozen=True)
class Memory:
    boxes: list[Box]
    links: list[Link]
    dram: Box
    to_device: Fact | None
    to_host: Fact | None


def map_memory(report: Report) -> Memory:
    tables = memory_levels(report.aspects)
    dram = _dram(report)
    chains: dict[int, list[tuple[Box, Level | None]]] = {}
    for lane, path in _PATHS.items():
        chains[lane] = _chain(report, lane, tables.get(path, []), chains.get(BUFFER, []), dram)
    chains[SHARED] = [(_shared(report), None)]
    links = []
    for lane, chain in sorted(chains.items()):
        aspect = PATHS[_PATHS[lane]][1] if lane in _PATHS else "LocalMemBandwidth"
        near = None
        for box, level in chain:
            rate = level.bandwidth if level else None
            if rate is None and near is None:
                rate = report.finding(aspect, "max_read_gbps")
            links.append(Link(lane, near, box, _rate(rate)))
            if level:
                _add_latency(report, box, lane, level.latency)
            near = box
        if lane in _LINES and len(chain) > 1:
            _add_line(report, lane, chain[0][0])
    for _ in links:
        for link in links:
            link.far.depth = max(link.far.depth, link.near.depth + 1 if link.near else 0)
    dram.depth = max(dram.depth, 1)
    dram.found = bool(dram.details) or any(link.rate for link in links if link.far is dram)
    for name in ("write", "copy"):
        moved = report.finding("BufferBandwidth", f"dram_{name}_gbps")
        if written := fact(moved, f"{name} {{}}", "GB/s", format_rate):
            dram.details.append((None, written))
    if not dram.found:
        dram.details.append((None, unknown("latency and bandwidth unknown")))
    up, down = (
        _rate(report.finding("Transfer", f"{way}_gbps"))
        for way in ("host_to_device", "device_to_host")
    )
    return Memory(list(dict.fromkeys(link.far for link in links)), links, dram, up, down)


def _rate(finding: Finding | None) -> Fact | None:
    return fact(finding, unit="GB/s", write=format_rate)


def _chain(
    report: Report,
    lane: int,
    levels: list[Level],
    spine: list[tuple[Box, Level | None]],
    dram: Box,
) -> list[tuple[Box, Level | None]]:
    """A lane's boxes, nearest first. `spine` is the buffer lane's, which others may share."""
    name, aspect = f"{LANES[lane].capitalize()} cache", PATHS[_PATHS[lane]][0]
    chain: list[tuple[Box, Level | None]] = []
    free = 0
    for number, level in enumerate(each for each in levels if each.key != "dram"):
        twins = (
            index
            for index in range(free if number else 1, len(spine))
            if _same_size(level, spine[index][1])
        )
        if (twin := next(twins, None)) is not None:
            box, free = spine[twin][0], twin + 1
            box.lanes.append(lane)
            box.title = _title(spine[twin][1] if twin else level)
        elif size := fact(level.size, unit="B"):
            box = Box(_title(level) if number else name, size, [lane])
        elif chain and len(spine) > 2 and _ends_alike(chain[-1][0], spine):
            box = spine[-2][0]  # both sweeps ended behind the same cache
            box.lanes.append(lane)
        elif not chain:
            path = f"{LANES[lane].capitalize()} path"
            box = Box(path, unknown("no cache size found"), [lane], found=False)
        else:
            box = Box("Cache or DRAM", unknown("size unknown"), [lane], found=False)
        chain.append((box, level))
    reached = next((level for level in levels if level.key == "dram"), None)
    if not chain and not (reached and reached.latency):
        details: list[tuple[int | None, Fact]] = [(None, unknown(absence(report, aspect)))]
        chain.append((Box(name, unknown("size unknown"), [lane], details, found=False), None))
    return [*chain, (dram, reached)]


def _title(level: Level | None) -> str:
    assert level
    near = level.far_part_of
    return f"Level {near[5:]} cache, with its far part" if near else f"Level {level.key[5:]} cache"


def _ends_alike(last_cache: Box, spine: list[tuple[Box, Level | None]]) -> bool:
    return last_cache is spine[-3][0] and not spine[-2][0].found


def _same_size(level: Level, other: Level | None) -> bool:
    if not (level.size and other and other.size):
        return False
    smaller, larger = sorted((float(level.size.value), float(other.size.value)))
    return larger <= smaller * SAME_SIZE


def _add_latency(report: Report, box: Box, lane: int, time: Finding | None) -> None:
    """In cycles too, of the clock that the diagram shows."""
    if time and (latency := fact(time, unit="ns")):
        clock = report.finding(*clock_key(report).split("."))
        count = (
            f" · {float(time.value) * float(clock.value) / 1e3:,.0f}\u00a0cycles" if clock else ""
        )
        text = latency.text.replace(" ", "\u00a0") + count
        box.details.append((lane, Fact(text, plot=latency.plot)))


def _add_line(report: Report, lane: int, box: Box) -> None:
    line, sector = (
        fact(report.finding(_LINES[lane], f"{part}_bytes"), f"{{}} {part}", "B")
        for part in ("line", "sector")
    )
    if line and sector and sector.number != line.number:
        line = Fact(f"{line.text} · {sector.text}", plot=line.plot)
    if shown := line or sector:
        tied = shown.text.replace(" B", "\u00a0B")
        box.details.append((lane, Fact(tied, plot=shown.plot)))


def _shared(report: Report) -> Box:
    def found(name: str) -> Finding | None:
        return report.finding("LocalMemBanks", name)

    counted = fact(report.finding("SharedCapacity", "shared_bytes_per_core"), unit="B")
    size = counted or fact(found("shared_bytes"), "{}*", "B") or unknown("size unknown")
    box = Box("Shared memory", size, [SHARED], is_allotted=counted is not None)
    _add_latency(report, box, SHARED, found("latency_ns"))
    if banks := fact(found("banks"), "{} banks"):
        box.details.append((SHARED, banks))
    if (faster := found("faster_than_cache")) and faster.value == "no":
        box.details.append((SHARED, Fact("no faster than cache", plot=faster.plot)))
    if not box.details:
        box.details.append((None, unknown("latency unknown")))
        box.found = False
    if counted:
        box.details.insert(0, (None, Fact("as the driver allots", plot=counted.plot)))
    return box


def _dram(report: Report) -> Box:
    # An imported run's description holds defaults, not a driver's answers.
    told = report.origin == "vkbench"
    size = Fact(f"{format_bytes(report.device.heap_bytes)}*") if told else unknown("size unknown")
    return Box("DRAM", size, [TEXTURE, BUFFER, CONSTANT])
