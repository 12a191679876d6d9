"""What `arch` was asked for, checked before any device is opened."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vkbench.aspects.registry import Catalog, find_aspect, with_prerequisites
from vkbench.aspects.user_files import Files, load_catalog
from vkbench.formats.config import read_config
from vkbench.formats.folders import REPORT
from vkbench.model.errors import UsageError
from vkbench.model.notices import Notice
from vkbench.model.target import Target

MAX_BUDGET_SECONDS = 86_400
SUSTAIN = "Sustain"


@dataclass(frozen=True)
class Request:
    aspects: tuple[str, ...]  # with their prerequisites; none means whatever `out` has left to do
    clear: tuple[str, ...]
    out: Path | None
    fresh: bool
    settings: Mapping[str, Any]  # as the run records them
    warnings: tuple[Notice, ...]
    catalog: Catalog  # the built-in aspects and the loaded ones


def make_request(
    names: Sequence[str] = (),
    *,
    everything: bool = False,
    out: Path | str | None = None,
    fresh: bool = False,
    clear: Sequence[str] | str = (),
    quick: bool = False,
    budget: float | None = None,
    config: Path | str | Mapping[str, Any] | None = None,
    load: Files = (),
    target: Target | None = None,
    sustain: float | None = None,
) -> Request:
    target = target or Target()
    catalog = load_catalog(load)
    cleared = [
        find_aspect(name, catalog).name for name in ([clear] if isinstance(clear, str) else clear)
    ]
    loaded = [] if names or cleared else [name for name, each in catalog.items() if each.source]
    usual = [name for name, each in catalog.items() if not each.on_request]
    named = [*names, *cleared, *(usual if everything else loaded)]
    if sustain is not None:
        catalog, named = _sustaining(catalog, sustain), [*named, SUSTAIN]
    aspects = with_prerequisites(named, catalog)
    if out == "":
        raise UsageError("--out cannot be empty")
    if cleared and fresh:
        raise UsageError("give --fresh, which redoes the whole run, or --clear, not both")
    if cleared and out is None:
        raise UsageError("--clear redoes an aspect of a saved run; name its folder with --out")
    if not aspects and (out is None or fresh or not Path(out, REPORT).exists()):
        raise UsageError("name the aspects to measure, or give --all; --list shows them")
    if budget is not None and not (math.isfinite(budget) and 0 < budget <= MAX_BUDGET_SECONDS):
        raise UsageError(f"--budget takes seconds, above 0 and up to a day's, not {budget:g}")
    changed, warnings = ({}, []) if config is None else read_config(config, catalog)
    if sustain is not None:
        changed = {**changed, SUSTAIN: {"seconds": sustain}}
    settings = {
        "quick": quick,
        "budget_seconds": budget,
        "engine": target.engine,
        "max_dispatch_ms": target.max_dispatch_ms,
        "memory": "device-local",
        "config": changed,
    }
    return Request(
        tuple(aspect.name for aspect in aspects),
        tuple(cleared),
        None if out is None else Path(out),
        fresh,
        settings,
        tuple(warnings),
        catalog,
    )


def _sustaining(catalog: Catalog, seconds: float) -> Catalog:
    """With the time that Sustain will take, for progress and budgets."""
    aspect = find_aspect(SUSTAIN, catalog)
    if aspect.source:
        raise UsageError(f"--sustain needs vkbench's {SUSTAIN}; rename {aspect.source['file']}'s")
    usual = aspect.settings["seconds"]
    if not usual.minimum <= seconds <= usual.maximum:
        span = f"from {usual.minimum:g} to {usual.maximum:g}"
        raise UsageError(f"--sustain takes the seconds of each load, {span}, not {seconds:g}")
    typical_seconds = aspect.typical_seconds * seconds / usual.default
    return {**catalog, SUSTAIN: replace(aspect, typical_seconds=typical_seconds)}
