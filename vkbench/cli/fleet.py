"""`vkbench fleet`."""

import os
from functools import partial
from importlib import import_module
from pathlib import Path

import vkbench
from vkbench.cli.binding import bind
from vkbench.cli.display import plain, print_json, say
from vkbench.cli.options import describe
from vkbench.model.errors import UsageError

SHORT_FLAGS = {"d": "device", "o": "out"}
PASSES_ON = True


def command(
    *command: str,
    ssh: tuple[str, ...] = (),
    hosts: Path | None = None,
    android: tuple[str, ...] | bool = True,
    phones: bool = True,
    local: bool | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    split: bool | None = None,
    jobs: int | None = None,
    out: Path | None = None,
    resume: bool = False,
    fresh: bool = False,
    json: bool = False,
) -> int:
    """Run a command on every phone and host at once, with one page for all.

    A device that fails costs only its own run, and --resume measures what is left.

        vkbench fleet arch --all
        vkbench fleet heatmap --quick --ssh board1,board2
        vkbench fleet profile saxpy.comp -w 4096 --buffers 4MiB,4MiB --push 2
        vkbench fleet tune gemm.py --budget 60
        vkbench fleet report runs/

    Args:
        command: arch, heatmap, profile or tune, with its own arguments and flags; or report,
            with folders of saved runs.
        ssh: Also measure every GPU of these hosts; a list, or the flag repeated.
        hosts: A file of more hosts, one on each line.
        android: Only the phones with these serials. Without it, all that adb lists.
        phones: --no-phones leaves the phones out.
        local: Also measure this machine's GPUs. With --scheduler it means each worker's, and is
            the default; --no-local leaves them out.
        device: Only GPUs with this index, or with this in their names.
        scheduler: Send the jobs to the workers of the Dask scheduler at this address, or in this
            .json scheduler file.
        split: For tune, let identical GPUs share one search. It is the default with --scheduler;
            --no-split has each do its own.
        jobs: Measure at most this many devices at a time.
        out: The fleet's folder, in place of runs/fleet-<command>-<time>.
        resume: Go on with the latest unfinished fleet in runs/, or with the one in --out. The
            command may be left out.
        fresh: Measure every device in --out again.
        json: Print fleet.json and nothing else.
    """
    from vkbench.api.fleet_run import resume_command
    from vkbench.cli.fleet_view import fleet_lines, progress_lines
    from vkbench.reporting.fleet.writing import PAGE

    if not phones and android is not True:
        raise UsageError("give --android or --no-phones, not both")
    with progress_lines() as progress:
        result = vkbench.fleet(
            *_checked(command),
            ssh=ssh,
            hosts=hosts,
            android=phones and android,
            local=local,
            device=device,
            scheduler=scheduler,
            split=split,
            jobs=jobs,
            out=out,
            resume=resume,
            fresh=fresh,
            progress=progress,
        )
    where = f"Results: {Path(result.path, PAGE)}"
    if json:
        print_json(result.to_json())
        say(where)
    else:
        print("\n".join([*fleet_lines(result), "", plain(where)]))
    if command[:1] == ("report",):
        return int(any(row.status == "unreadable" for row in result.rows))
    if not result.is_complete:
        say(f"vkbench: to measure the rest, run `{resume_command(result.path, scheduler)}`")
    return int(not result.is_complete)


def _checked(words: tuple[str, ...]) -> list[str]:
    """A mistake in the command's own flags is met once, before any device is woken."""
    from vkbench.fleets.record import COMMANDS

    name, flags = words[0] if words else "", [word for word in words if word.startswith("--")]
    if name == "report":
        for flag in (each for each in flags if each != "--"):
            raise UsageError(f"fleet report has no flag {flag}; it takes --out and --json")
        words = tuple(word for word in words if word != "--")
    elif name in COMMANDS:
        try:
            bound = bind(describe(name, import_module(f"vkbench.cli.{name}")), words[1:])
        except UsageError as error:
            both = f"see `vkbench fleet --help` and `vkbench {name}"
            raise UsageError(str(error).replace(f"see `vkbench {name}", both)) from None
        if name == "heatmap" and isinstance(bound, partial) and bound.args:
            raise UsageError("fleet heatmap measures; `vkbench fleet report` reads saved sweeps")
    return [os.path.expanduser(word) for word in words]  # noqa: PTH111 - leaves other words be


def is_operand(word: str) -> bool:
    """In `--android arch`, the second word is no serial."""
    from vkbench.cli import arch
    from vkbench.fleets.record import COMMANDS

    return word in COMMANDS or Path(word).is_file() or arch.is_operand(word)
