"""`vkbench arch`."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path

import vkbench
from vkbench.cli.display import print_json, progress_bar
from vkbench.model.notices import log
from vkbench.model.target import Target

SHORT_FLAGS = {"a": "all", "l": "list", "o": "out", "v": "verbose"}
Files = list[Path]  # in `command`, "list" is a flag


def command(
    *names: str,
    all: bool = False,
    list: bool = False,
    out: Path | None = None,
    resume: bool = False,
    fresh: bool = False,
    clear: tuple[str, ...] = (),
    quick: bool = False,
    budget: float | None = None,
    config: Path | None = None,
    load: Files | None = None,
    sustain: float | None = None,
    verbose: bool = False,
    json: bool = False,
    target: Target,
) -> int:
    """Find the chip's architecture from timing.

    Each aspect is saved as it ends. After an interruption, --resume goes on from there.

        vkbench arch --all
        vkbench arch corecount gflops --quick
        vkbench arch --sustain 60

    Args:
        names: The aspects to measure, in any letter case. Those they need run too.
        all: Measure every aspect but Sustain.
        list: List the aspects and measure nothing; with -v, their settings too.
        out: The run's folder, in place of runs/<device>-<time>.
        resume: Go on with this device's latest unfinished run in runs/, or with the one in --out,
            under the settings that it had.
        fresh: Replace the run in --out.
        clear: Measure this aspect of the run in --out again.
        quick: Trade precision for time.
        budget: Trade as much precision as it takes to end in about this time.
        config: A JSON file of ranges and sensitivities, ours or an ArchProbe.json.
        load: Run this Python file of aspects, and measure them unless others are named. It may
            be repeated.
        sustain: Hold a compute, a memory and a mixed load for this many seconds each, to find when
            the GPU throttles and what it keeps. --all does not.
        verbose: Show every finding and note, and each aspect as it ends.
        json: Print report.json and nothing else.
    """
    from vkbench.cli.summary import aspect_lines, aspect_list, show_report

    if list:
        from vkbench.aspects.user_files import load_catalog

        with redirect_stdout(sys.stderr):  # a loaded file may print
            catalog = load_catalog(load or ())
        if json:
            print_json({"aspects": aspect_list(catalog)})
        else:
            print("\n".join(aspect_lines(catalog, verbose)))
        return 0
    if verbose:
        log.setLevel(logging.DEBUG)
    with redirect_stdout(sys.stderr), progress_bar() as progress:
        report = vkbench.arch(
            *names,
            all=all,
            out=out,
            resume=resume,
            fresh=fresh,
            clear=clear,
            quick=quick,
            budget=budget,
            config=config,
            load=load or (),
            target=target,
            progress=progress,
            sustain=sustain,
        )
    show_report(report, verbose=verbose, json=json)
    return int(any(result.status == "failed" for result in report.aspects.values()))


def is_operand(word: str) -> bool:
    """In `--android CoreCount`, the second word is no serial."""
    from vkbench.aspects.registry import ASPECTS

    return word.casefold() in map(str.casefold, ASPECTS)
