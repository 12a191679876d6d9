"""Colours. The hues are Okabe and Ito's, which stay apart under each kind of colour blindness."""

BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
ORANGE, SKY = "#e69f00", "#56b4e9"
INK, MUTED, FAINT, RULE, PAPER = "#1b2530", "#55616e", "#9aa5b1", "#e3e8ed", "#ffffff"

SERIES = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
# Once the colours run out they come round again with another dash.
DASHES = ("-", "--", ":", "-.")
HEATMAP = "viridis"


def series_style(number: int) -> tuple[str, str]:
    """The colour and the dash of a figure's nth line."""
    return SERIES[number % len(SERIES)], DASHES[number // len(SERIES) % len(DASHES)]


def blend(color: str, other: str, share: float) -> str:
    """The colour with `share` of another mixed in."""
    pairs = zip(bytes.fromhex(color[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(mine + (theirs - mine) * share) for mine, theirs in pairs).hex()
