"""Where the boxes go: left to right for a desk or a slide, top to bottom for a phone."""

from dataclasses import dataclass, replace

from vkbench.reporting.chip.core import STACK, CoreCard
from vkbench.reporting.chip.drawing import Line, Rect, height_of, typeset
from vkbench.reporting.chip.facts import Fact
from vkbench.reporting.chip.memory import LANES, SHARED, Box, Memory
from vkbench.reporting.palette import BLUE, GREEN, INK, MUTED, PURPLE, VERMILION, blend

LANE_COLORS = (VERMILION, BLUE, PURPLE, GREEN)
BOX_PAD, GROUP_GAP = 8.0, 5.0
HOST_HEIGHT, HOST_GAP = 28.0, 62.0


@dataclass(frozen=True)
class Measures:
    upright: bool
    margin: float
    text_size: float
    core_width: float
    lane_gap: float
    arrow_length: float
    box_width: float  # of one lane when upright


WIDE = Measures(False, 18, 13, 212, 10, 82, 152)
NARROW = Measures(True, 6, 11, 338, 5, 50, 83.25)


@dataclass(frozen=True)
class Layout:
    core: Rect
    boxes: dict[Box, tuple[Rect, list[Line]]]
    lanes: list[float]  # the middle of each, across the flow
    host: Rect | None
    width: float
    bottom: float


def lane_ink(lane: int) -> str:
    """The lane's colour, dark enough for text."""
    return blend(LANE_COLORS[lane], INK, 0.35)


def diagram_width(memory: Memory, sizes: Measures) -> float:
    if sizes.upright:
        return 2 * sizes.margin + STACK + sizes.core_width
    columns = (memory.dram.depth + 1) * (sizes.arrow_length + sizes.box_width)
    return 2 * sizes.margin + STACK + sizes.core_width + columns


def lay_out(memory: Memory, card: CoreCard, sizes: Measures, top: float) -> Layout:
    core = Rect(sizes.margin + STACK, top + STACK, sizes.core_width, card.height)
    arrange = _top_to_bottom if sizes.upright else _left_to_right
    core, boxes, lanes = arrange(memory, core, sizes)
    dram, host = boxes[memory.dram][0], None
    if memory.to_device or memory.to_host:
        host = Rect(dram.x, dram.bottom + HOST_GAP, dram.width, HOST_HEIGHT)
    bottom = max(core.bottom, (host or dram).bottom)
    return Layout(core, boxes, lanes, host, diagram_width(memory, sizes), bottom)


_Arranged = tuple[Rect, dict[Box, tuple[Rect, list[Line]]], list[float]]


def _left_to_right(memory: Memory, core: Rect, sizes: Measures) -> _Arranged:
    texts = {box: _lines(box, sizes.box_width, sizes) for box in memory.boxes}
    gap = sizes.lane_gap
    needed = (
        (height_of(lines) + 2 * BOX_PAD + gap) / len(box.lanes) for box, lines in texts.items()
    )
    pitch = max((core.height + gap) / len(LANES), *needed)
    boxes = {}
    for box, lines in texts.items():
        x = core.right + sizes.arrow_length + box.depth * (sizes.arrow_length + sizes.box_width)
        at = Rect(x, core.y + min(box.lanes) * pitch, sizes.box_width, len(box.lanes) * pitch - gap)
        boxes[box] = at, lines
    lanes = [core.y + (lane + 0.5) * pitch - gap / 2 for lane in range(len(LANES))]
    return replace(core, height=len(LANES) * pitch - gap), boxes, lanes


def _top_to_bottom(memory: Memory, core: Rect, sizes: Measures) -> _Arranged:
    gap, pitch = sizes.lane_gap, sizes.box_width + sizes.lane_gap
    boxes, top = {}, core.bottom
    for depth in range(memory.dram.depth + 1):
        # DRAM reaches under the shared lane too, which has ended by then.
        widths = {
            box: (SHARED + 1 if box is memory.dram else len(box.lanes)) * pitch - gap
            for box in memory.boxes
            if box.depth == depth
        }
        texts = {box: _lines(box, width, sizes) for box, width in widths.items()}
        height = max(map(height_of, texts.values())) + 2 * BOX_PAD
        top += sizes.arrow_length
        for box, lines in texts.items():
            boxes[box] = (
                Rect(sizes.margin + min(box.lanes) * pitch, top, widths[box], height),
                lines,
            )
        top += height
    lanes = [sizes.margin + (lane + 0.5) * pitch - gap / 2 for lane in range(len(LANES))]
    return core, boxes, lanes


def _lines(box: Box, width: float, sizes: Measures) -> list[Line]:
    size, room = sizes.text_size, width - (4 if sizes.upright else 8)
    title = replace(box.size, text=box.title, known=True, plot=None)
    color = lane_ink(box.lanes[0]) if len(box.lanes) == 1 and box.found else MUTED
    lines = typeset(title, room, size, color, bold=True)
    lines += typeset(box.size, room, size * 1.5 if box.size.known else size, bold=True)
    shared, previous = len(box.lanes) > 1, None
    for lane, detail in box.details:
        if shared and not sizes.upright and (lane != previous or detail is box.details[0][1]):
            lines.append(Line("", GROUP_GAP))
        if lane is None or not shared:
            lines += typeset(detail, room, size - 0.5)
        else:
            lines += _under_lane(detail, lane, lane != previous, room, size - 0.5)
        previous = lane
    return lines


def _under_lane(detail: Fact, lane: int, first: bool, room: float, size: float) -> list[Line]:
    """In a box that lanes share, each lane's name leads its figures, on their line if it fits."""
    color = lane_ink(lane)
    if not first:
        return typeset(detail, room, size, color)
    named = typeset(replace(detail, text=f"{LANES[lane]} {detail.text}"), room, size, color)
    if len(named) == 1:
        return named
    return [Line(LANES[lane], size, color, bold=True), *typeset(detail, room, size, color)]
