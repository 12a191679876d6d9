"""A fleet in the terminal: a line of progress for each device, and the closing table."""

import contextlib
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence

from vkbench.cli.display import LOG_EVERY_SECONDS, plain, say
from vkbench.fleets.jobs import FleetProgress
from vkbench.model.shell import quoted
from vkbench.reporting.fleet.model import Fleet, Group
from vkbench.reporting.fleet.wording import cell_text, columns, compromise_text, outlier_text
from vkbench.reporting.text import DOUBT

WIDTH = 80
MAX_CELL = 24  # a longer one, such as a tuning's parameters, gets a line of its own
MAX_LISTED = 40  # with more devices, only the medians; the page has them all


@contextlib.contextmanager
def progress_lines() -> Iterator[FleetProgress]:
    if not sys.stderr.isatty():
        yield _logged()
        return
    from rich import progress as rich
    from rich.console import Console

    bars = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(16),
        rich.TaskProgressColumn(),
        rich.TextColumn("{task.fields[label]:.40}", markup=False),
        console=Console(stderr=True, highlight=False, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    tasks: dict[str, rich.TaskID] = {}

    def update(name: str, label: str, done: float) -> None:
        if name not in tasks:
            tasks[name] = bars.add_task(plain(name), total=1.0, label="")
        bars.update(tasks[name], completed=done, label=plain(label))
        bars.start()  # not before there is something to show

    try:
        yield update
    finally:
        if bars.live.is_started:
            bars.stop()


def _logged() -> FleetProgress:
    said_at: dict[str, float] = {}

    def update(name: str, label: str, done: float) -> None:
        now = time.monotonic()
        if label == "starting":
            said_at[name] = now
        is_due = label != "waiting" and now - said_at.get(name, now) >= LOG_EVERY_SECONDS
        if name in said_at and (is_due or label in ("done", "failed")):
            said_at[name] = now
            say(f"{name}: {label}" if done == 1 else f"{name}: {done:.0%} {label}")

    return update


def fleet_lines(fleet: Fleet) -> Iterator[str]:
    yield from _wrap(fleet.tally)
    has_doubt = False
    for group in (each for each in fleet.groups if any(row.figures for row in each.rows)):
        yield ""
        model = f"{len(group.rows)} x {group.model}" if len(group.rows) > 1 else group.model
        yield from _wrap(": ".join(filter(None, (model, group.work))))
        table = list(_table(group, with_rows=len(fleet.rows) <= MAX_LISTED))
        has_doubt |= any(DOUBT in line for line in table)
        yield from table
    if has_doubt:
        yield from ("", f"{DOUBT} In doubt, and left out of the median; the page says why.")
    for each in fleet.compromises:
        setting = f"--params {quoted(each.settings[0].params)}" if each.settings else ""
        yield from ("", plain(f"One setting for all {each.devices} devices: {setting}").rstrip())
        yield from _wrap(compromise_text(each), "  ")
    odd = [f"{row.name}: {outlier_text(row)}" for row in fleet.rows if row.outliers]
    undone = [f"{row.name}: {row.reason}" for row in fleet.rows if row.status != "done"]
    yield from _listed("Outliers (*)", odd)
    yield from _listed("Not done", undone)


def _table(group: Group, with_rows: bool) -> Iterator[str]:
    """As many of the page's columns as fit."""
    units, shown = columns([group]), group.rows if with_rows or len(group.rows) == 1 else ()
    texts = [(row.name, it, cell_text(row.figures[it])) for row in shown for it in row.figures]
    wide = {title for _, title, text in texts if len(text) > MAX_CELL}
    units = {title: unit for title, unit in units.items() if title not in wide}
    table = [["", *units], ["", *units.values()]]
    for row in shown:
        odd = {each.figure for each in row.outliers}
        cells = ("*" * (title in odd) + cell_text(row.figures.get(title)) for title in units)
        table.append([row.name, *cells])
    if len(group.rows) > 1 and group.typical:
        medians = (cell_text(group.typical.get(title)).rstrip(DOUBT) for title in units)
        table.append(["median", *medians])
    table = [[plain(cell) for cell in line] for line in table if any(line)]
    widths = [2 + max(map(len, column)) for column in zip(*table, strict=True)]
    while sum(widths) > WIDTH and len(widths) > 2:
        widths.pop()
    for name, *rest in table:
        aligned = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=False))
        yield (f"  {name}".ljust(widths[0]) + "".join(aligned)).rstrip()
    yield from (plain(f"  {name}, {it.lower()}: {text}") for name, it, text in texts if it in wide)


def _listed(title: str, entries: Sequence[str]) -> Iterator[str]:
    if entries:
        yield from ("", title)
    for entry in entries[:MAX_LISTED]:
        yield from _wrap(entry, "  ")
    if len(entries) > MAX_LISTED:
        yield f"  and {len(entries) - MAX_LISTED} more, which the page lists"


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        plain(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_on_hyphens=False,
    )
