"""The few SVG shapes that the diagram is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from vkbench.reporting.chip.facts import Fact
from vkbench.reporting.palette import INK, MUTED
from vkbench.reporting.text import printable, text_width, wrap

# Arial runs this much narrower than `text_width` expects. Each line states the width that it was
# given room for, so a viewer fits any other font into it.
NARROWER = 0.9
LEADING = 1.32


@dataclass(frozen=True)
class Rect:
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def middle(self) -> float:
        return self.x + self.width / 2


@dataclass(frozen=True)
class Line:
    """A line of text that is known to fit."""

    text: str
    size: float
    color: str = INK
    bold: bool = False
    italic: bool = False
    plot: str | None = None


def width_of(text: str, size: float, *, bold: bool = False) -> float:
    return text_width(text, size * NARROWER, bold=bold)


def typeset(
    fact: Fact, width: float, size: float, color: str = INK, *, bold: bool = False, limit: int = 4
) -> list[Line]:
    """A fact as wrapped lines. An unknown one is grey and italic wherever it stands."""
    bold = bold and fact.known
    return [
        Line(text, size, color if fact.known else MUTED, bold, not fact.known, fact.plot)
        for text in wrap(fact.text, width, size * NARROWER, bold=bold, limit=limit)
    ]


def height_of(lines: Sequence[Line]) -> float:
    return sum(line.size * LEADING for line in lines)


class Drawing:
    def __init__(self, links: frozenset[str]) -> None:
        self._links = links
        self._parts: list[str] = []

    def mentions(self, sign: str) -> bool:
        return any(sign in part for part in self._parts)

    def shape(self, tag: str, content: str = "", **attributes: str | float | None) -> None:
        self._parts.append(_element(tag, content, **attributes))

    def rect(
        self,
        at: Rect,
        fill: str,
        stroke: str | None = None,
        radius: float = 8,
        dashed: bool = False,
    ) -> None:
        self.shape(
            "rect",
            x=at.x,
            y=at.y,
            width=at.width,
            height=at.height,
            rx=radius,
            fill=fill,
            stroke=stroke,
            stroke_width=1.3 if stroke else None,
            stroke_dasharray="5 4" if dashed else None,
        )

    def text(self, lines: Sequence[Line], x: float, top: float, anchor: str = "middle") -> float:
        """Stack lines downwards from `top`, and return where they end."""
        for line in lines:
            element = _element(
                "text",
                escape(printable(line.text)),
                x=x,
                y=top + line.size,
                font_size=line.size,
                textLength=width_of(line.text, line.size, bold=line.bold),
                lengthAdjust="spacingAndGlyphs",
                fill=line.color,
                text_anchor=anchor,
                font_weight="bold" if line.bold else None,
                font_style="italic" if line.italic else None,
            )
            linked = line.plot in self._links
            if linked:
                element = _element("a", element, href=f"#plot-{line.plot}")
            self._parts += [element] if line.text else []
            top += line.size * LEADING
        return top

    def arrow(
        self, tail: tuple[float, float], tip: tuple[float, float], color: str, weight: float | None
    ) -> None:
        """Straight along one axis. With no weight it is thin and dashed."""
        dx, dy = ((end > start) - (end < start) for start, end in zip(tail, tip, strict=True))
        length, half = 7 + (weight or 0) * 0.55, 3.5 + (weight or 0) * 0.65
        x, y = tip[0] - dx * length, tip[1] - dy * length
        self.shape(
            "path",
            d=f"M{tail[0]:.1f} {tail[1]:.1f}L{x + dx:.1f} {y + dy:.1f}",
            stroke=color,
            stroke_width=weight or 1.3,
            stroke_dasharray=None if weight else "4 3",
        )
        corners = (tip, (x + dy * half, y + dx * half), (x - dy * half, y - dx * half))
        self.shape("polygon", points=" ".join(f"{a:.1f},{b:.1f}" for a, b in corners), fill=color)

    def finish(self, width: float, height: float, title: str, background: str) -> str:
        backdrop = _element("rect", "", width="100%", height="100%", rx=10, fill=background)
        return _element(
            "svg",
            "\n".join((_element("title", escape(printable(title))), backdrop, *self._parts)),
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {width:.0f} {height:.0f}",
            width=round(width),
            height=round(height),
            font_family="Helvetica, Arial, 'Liberation Sans', sans-serif",
        )


def _element(tag: str, content: str, **attributes: str | float | None) -> str:
    written = "".join(
        f' {name.replace("_", "-")}="{escape(value) if isinstance(value, str) else _brief(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return f"<{tag}{written}>{content}</{tag}>" if content else f"<{tag}{written}/>"


def _brief(number: float) -> str:
    return f"{round(number, 1):g}"
