"""`vkbench.export`: a saved run as a description of the device, for a compiler or an engine."""

from pathlib import Path
from typing import Literal, get_args

from vkbench.formats import exports
from vkbench.formats.loading import load_report
from vkbench.formats.tvm_target import tvm_target
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.model.notices import log
from vkbench.reporting.facts import facts

Language = Literal["json", "c", "glsl", "python", "tvm"]
_WRITERS = {
    "json": exports.as_json,
    "c": exports.as_c,
    "glsl": exports.as_glsl,
    "python": exports.as_python,
}


def export(run: Report | Path | str, as_: Language = "json") -> str:
    """The text that `vkbench export` prints. Needs no GPU, and writes nothing.

    Args:
        run: What `arch` or `report` returned, or a path that `report` reads.
        as_: The language.
    """
    if as_ not in get_args(Language):
        raise UsageError(f"--as takes {', '.join(get_args(Language))}, not {as_!r}")
    if not isinstance(run, Report | Path | str):
        raise UsageError(f"export takes a run or its path, not a {type(run).__name__}")
    report = run if isinstance(run, Report) else load_report(run)
    if as_ == "tvm":
        if report.origin != "vkbench":
            raise UsageError(
                "a TVM target needs the driver's features and limits, which an imported table "
                "lacks; `vkbench arch CoreCount` records them"
            )
        return exports.as_json(tvm_target(report.device))
    if report.pending:
        log.warning("The run is unfinished, and lacks %s.", ", ".join(report.pending))
    return _WRITERS[as_](facts(report))
