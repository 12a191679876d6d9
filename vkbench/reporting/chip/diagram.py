"""The whole diagram: the core, the memory levels behind it, and the rates between them."""

import math
from collections.abc import Iterable

from vkbench.model.findings import Report
from vkbench.reporting.chip.core import CoreCard, describe_core
from vkbench.reporting.chip.drawing import Drawing, Line, Rect, height_of, typeset, width_of
from vkbench.reporting.chip.facts import Fact
from vkbench.reporting.chip.layout import (
    BOX_PAD,
    LANE_COLORS,
    NARROW,
    WIDE,
    Layout,
    Measures,
    diagram_width,
    lane_ink,
    lay_out,
)
from vkbench.reporting.chip.memory import Box, Link, Memory, map_memory
from vkbench.reporting.palette import FAINT, MUTED, PAPER, blend
from vkbench.reporting.text import DOUBT

THINNEST, THICKEST = 2.0, 13.0
SHARED_FILL = "#eef2f6"


def draw_chip(report: Report, *, narrow: bool = False, links: Iterable[str] = ()) -> str:
    """An SVG document. A value whose plot is among `links` points at "#plot-NAME"."""
    sizes = NARROW if narrow else WIDE
    memory, drawing = map_memory(report), Drawing(frozenset(links))
    room = diagram_width(memory, sizes) - 2 * sizes.margin
    heading = typeset(Fact(report.device.label), room, sizes.text_size * 1.6, bold=True, limit=3)
    heading += typeset(Fact(_subtitle(report)), room, sizes.text_size, MUTED, limit=2)
    top = drawing.text(heading, sizes.margin, sizes.margin, "start") + 10
    card = CoreCard(describe_core(report), sizes.core_width, sizes.text_size + narrow)
    layout = lay_out(memory, card, sizes, top)
    card.draw(drawing, layout.core)
    fastest = max((link.rate.number or 0 for link in memory.links if link.rate), default=0)
    for link in memory.links:
        _draw_link(drawing, link, layout, sizes, fastest)
    for box, (at, lines) in layout.boxes.items():
        _draw_box(drawing, box, at, lines, sizes)
    if layout.host:
        _draw_host(drawing, memory, layout.host, layout.boxes[memory.dram][0], sizes)
    notes = typeset(Fact(_footnote(memory, drawing)), room, sizes.text_size - 1, MUTED, limit=9)
    bottom = drawing.text(notes, sizes.margin, layout.bottom + 12, "start") + sizes.margin
    return drawing.finish(layout.width, bottom, f"Chip diagram of {report.device.label}", PAPER)


def _subtitle(report: Report) -> str:
    if report.origin != "vkbench":
        source = "ArchProbe's tables" if report.origin == "archprobe" else "a table of latencies"
        return f"Inferred by vkbench from {source}"
    state = " · unfinished run" if report.pending else ""
    return f"Measured by vkbench · driver {report.device.driver}{state}"


def _footnote(memory: Memory, drawing: Drawing) -> str:
    notes = [
        "Boxes give the size and latency that one thread sees; arrows, the whole chip's read rate.",
        "A level is a step in latency; one that is no slower to read is taken for a far part.",
    ]
    if any(len(box.lanes) > 1 and box is not memory.dram for box in memory.boxes):
        notes.append("Outer levels of equal size are drawn as one.")
    if any(box.is_allotted for box in memory.boxes):
        notes.append("Shared memory is what the driver gives a core; the chip may have more.")
    if not all(box.found for box in memory.boxes) or not all(link.rate for link in memory.links):
        notes.append("Dashed is unknown.")
    if any(box.size.text.endswith("*") for box in memory.boxes):
        notes.append("*\u00a0The driver's figure; for shared memory, one workgroup's.")
    if drawing.mentions(DOUBT):
        notes.append(f"{DOUBT}\u00a0In doubt; see the datasheet.")
    return " ".join(notes)


def _draw_box(drawing: Drawing, box: Box, at: Rect, lines: list[Line], sizes: Measures) -> None:
    if not box.found:
        drawing.rect(at, PAPER, FAINT, dashed=True)
    elif len(box.lanes) == 1:
        color = LANE_COLORS[box.lanes[0]]
        drawing.rect(at, blend(color, PAPER, 0.9), color)
    else:
        drawing.rect(at, SHARED_FILL, MUTED)
    spare = BOX_PAD if sizes.upright else (at.height - height_of(lines)) / 2
    drawing.text(lines, at.middle, at.y + spare)


def _draw_link(
    drawing: Drawing, link: Link, layout: Layout, sizes: Measures, fastest: float
) -> None:
    near = layout.boxes[link.near][0] if link.near else layout.core
    far, across = layout.boxes[link.far][0], layout.lanes[link.lane]
    if sizes.upright:
        tail, tip = (across, far.y), (across, near.bottom + 1)
    else:
        tail, tip = (far.x, across), (near.right + 1, across)
    if link.rate is None:
        drawing.arrow(tail, tip, FAINT, None)
        return
    # By the root, or DRAM's arrow would be a hair beside the first cache's.
    weight = max(THINNEST, THICKEST * math.sqrt((link.rate.number or 0) / (fastest or 1)))
    drawing.arrow(tail, tip, LANE_COLORS[link.lane], weight)
    label = Line(
        link.rate.text, sizes.text_size - 0.5, lane_ink(link.lane), True, plot=link.rate.plot
    )
    if sizes.upright:
        _draw_tag(drawing, [label], across, far.y - 19)
    else:
        top = across - 4 - weight * 0.65 - height_of([label])
        drawing.text([label], far.x - sizes.arrow_length / 2, top)


def _draw_tag(drawing: Drawing, lines: list[Line], x: float, y: float) -> None:
    """A label that sits on an upright arrow."""
    width = max(width_of(line.text, line.size, bold=True) for line in lines) + 4
    height = height_of(lines) + 2
    drawing.rect(Rect(x - width / 2, y - height / 2, width, height), PAPER, radius=3)
    drawing.text(lines, x, y - height / 2 + 1)


def _draw_host(drawing: Drawing, memory: Memory, host: Rect, dram: Rect, sizes: Measures) -> None:
    ways = (
        (memory.to_device, 0.25, host.y, dram.bottom + 1),
        (memory.to_host, 0.75, dram.bottom, host.y - 1),
    )
    for rate, share, start, end in ways:
        x = host.x + share * host.width
        drawing.arrow((x, start), (x, end), MUTED if rate else FAINT, THINNEST if rate else None)
        if rate:
            lines = typeset(rate, host.width / 2 - 4, sizes.text_size - 1, bold=True, limit=2)
            _draw_tag(drawing, lines, x, (start + end) / 2)
    drawing.rect(host, PAPER, MUTED)
    name = [Line("Host memory", sizes.text_size, MUTED, bold=True)]
    drawing.text(name, host.middle, host.y + (host.height - height_of(name)) / 2)
