"""`vkbench.arch`. Light to import, so that the GPU warms up while pandas and the aspects load."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vkbench.api.overlap import host_is_free, importing
from vkbench.formats.folders import RUNS
from vkbench.measure.bench import open_bench
from vkbench.model.errors import MeasurementError, UsageError
from vkbench.model.findings import Report
from vkbench.model.notices import log
from vkbench.model.progress import Progress
from vkbench.model.target import Target
from vkbench.reporting.painter import open_painter

if TYPE_CHECKING:
    from vkbench.api.request import Request

PAINTERS = 1  # it keeps up with any GPU; a second would save 0.1 s for 110 MiB


def arch(
    *names: str,
    all: bool = False,
    out: Path | str | None = None,
    resume: bool = False,
    fresh: bool = False,
    clear: Sequence[str] | str = (),
    quick: bool = False,
    budget: float | None = None,
    config: Path | str | Mapping[str, Any] | None = None,
    load: Sequence[Path | str] | Path | str = (),
    target: Target | None = None,
    progress: Progress | None = None,
    sustain: float | None = None,
) -> Report:
    """Measure these aspects and those they need, and write a run folder.

    The arguments are the flags of `vkbench arch`; `config` may also be the file's content. An
    aspect that fails raises nothing: its status says so.
    """
    if resume:
        if fresh or clear:
            raise UsageError("--resume goes on with a run, and --fresh and --clear redo one")
        given = {"quick": quick, "budget": budget, "config": config, "target": target}
        settings = _resumed(names, all, out, load, given, sustain)
        return arch(*names, all=all, load=load, progress=progress, sustain=sustain, **settings)

    def checked() -> "Request":
        from vkbench.api.request import make_request

        return make_request(
            names,
            everything=all,
            out=out,
            fresh=fresh,
            clear=clear,
            quick=quick,
            budget=budget,
            config=config,
            load=load,
            target=target,
            sustain=sustain,
        )

    # Only the catalog can tell a mistake, and it needs pandas. A wrong name may wait until a local
    # device is open, but must not cost a login or an earlier trace.
    is_local = target is None or not (target.is_remote or target.trace)
    is_plain = (not all and is_local) if names else all
    is_plain = is_plain and not (clear or load) and config is None and budget is None and out != ""
    request = None if is_plain and sustain is None else checked()
    with open_painter(PAINTERS) as painter, ExitStack() as device:
        with importing("vkbench.api.arch_run"):
            bench = device.enter_context(open_bench(target, quick=quick))
            if request is None and host_is_free(bench) and _takes_a_new_run(out, fresh):
                with suppress(MeasurementError):  # the first aspect meets it again, and records it
                    bench.busy_threads()  # which warms the device up
        from vkbench.api.arch_run import run_request

        listen = bench.gpu.listeners.append
        return run_request(request or checked(), bench, progress, listen, painter, device.close)


def _resumed(
    names: Sequence[str],
    everything: bool,
    out: Path | str | None,
    load: Sequence[Path | str] | Path | str,
    given: dict[str, Any],
    sustain: float | None,
) -> dict[str, Any]:
    """The arguments that go on with the unfinished run, or else begin the one that was named."""
    from vkbench.api.request import make_request
    from vkbench.api.unfinished import as_it_began, latest_unfinished, saved_run
    from vkbench.aspects.registry import ASPECTS

    named = bool(names or everything or load or sustain)
    asked = {"everything": everything, "load": load, "sustain": sustain, **given}
    request = make_request(names, **asked) if named else None
    wanted, catalog = (request.aspects, request.catalog) if request else ((), ASPECTS)
    if out is not None:
        saved = saved_run(Path(out))
        return as_it_began(saved, given, catalog) if saved else {**given, "out": out}
    with open_bench(given["target"]) as bench:
        device = bench.device
    if saved := latest_unfinished(device, wanted):
        return as_it_began(saved, given, catalog)
    nothing = f"{RUNS}/ holds no unfinished run of {device.label}"
    if not named:
        raise UsageError(f"{nothing}; name its folder with --out, or begin one with --all")
    log.info("%s, so a new one begins.", nothing)
    return given


def _takes_a_new_run(out: Path | str | None, fresh: bool) -> bool:
    """A folder that is there may refuse the run, or leave nothing to measure."""
    return out is None or fresh or not os.path.lexists(out)
