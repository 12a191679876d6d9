"""A saved profile or tuning, as the figures that a comparison judges."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from vkbench.formats.documents import build, read_object
from vkbench.formats.folders import REPORT
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError
from vkbench.model.estimate import Estimate
from vkbench.model.findings import Better, Finding
from vkbench.model.notices import Notice

FORMAT = 1
KernelKind = Literal["profile", "tuning"]
TIME = ("Kernel", "time_us")
_RECORDS = ("profile.json", "tune.json")


@dataclass(frozen=True)
class _Device:
    name: str
    kind: str = "other"
    driver_version: int = 0
    driver_name: str = ""
    driver_info: str = ""


@dataclass(frozen=True)
class _Timed:
    """What a profile, one of its launches and a trial all have."""

    time_ns: Estimate | None = None
    shader: str = ""
    flagged: bool = False
    params: Mapping[str, Any] = field(default_factory=dict)
    statistics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class _Buffer:
    size_bytes: int


@dataclass(frozen=True)
class _Record:
    format: int
    device: _Device
    warnings: tuple[Notice, ...] = ()
    cold: bool = False
    case: str = ""
    finished: bool = True
    best: _Timed | None = None
    trials: tuple[_Timed, ...] = ()
    launches: tuple[_Timed, ...] = ()
    buffers: tuple[_Buffer, ...] = ()
    push: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SavedKernel:
    device: DeviceInfo
    findings: Mapping[tuple[str, str], Finding]  # without TIME if no candidate was right
    settings: Mapping[str, Any]
    warnings: tuple[Notice, ...]


def kernel_kind(path: Path) -> KernelKind | None:
    if (record := _record_in(path)) is None:
        return None
    document = read_object(record)
    return "tuning" if "trials" in document else "profile" if "shader_sha256" in document else None


def _record_in(path: Path) -> Path | None:
    if not path.is_dir():
        return path if path.suffix.casefold() == ".json" else None
    found = [path / name for name in _RECORDS if (path / name).is_file()]
    if not found or (path / REPORT).exists():
        return None
    if len(found) > 1:
        raise UsageError(f"{path} holds both {' and '.join(_RECORDS)}; give the one to compare")
    return found[0]


def load_kernel(path: Path) -> SavedKernel:
    file = _record_in(path) or path
    document = read_object(file)
    if document.get("format") != FORMAT:
        raise UsageError(f"{file} has format {document.get('format')}; this vkbench reads {FORMAT}")
    record: _Record = build(_Record, document, str(file))
    if not record.finished:
        raise UsageError(f"{file} is of a search that was cut off; resume it with --out first")
    timed: _Timed = build(_Timed, document, str(file))
    if best := record.best:
        timed = next((each for each in record.trials if each.params == best.params), best)
        timed = _Timed(best.time_ns, "", timed.flagged, best.params, timed.statistics)
    findings = {TIME: _time(timed, "lower", file)} if timed.time_ns else {}
    # Work may move between launches, so only the whole can be worse.
    for number, launch in enumerate(record.launches, 1):
        findings["Sequence", f"{number}. {launch.shader}"] = _time(launch, None, file)
    findings |= {("Parameters", name): Finding(str(it), "") for name, it in timed.params.items()}
    for name, value in timed.statistics.items():
        findings["Compiler", name] = Finding(value, "", value, value, "driver")
    settings = {"kernel": record.case or timed.shader, "cold": record.cold}
    if record.buffers:
        settings["bytes of buffers"] = sum(each.size_bytes for each in record.buffers)
    settings |= {f"value of {name}": value for name, value in record.push.items()}
    return SavedKernel(DeviceInfo(**vars(record.device)), findings, settings, record.warnings)


def _time(timed: _Timed, better: Better, file: Path) -> Finding:
    if not (time := timed.time_ns) or not 0 < time.low <= time.value <= time.high:
        raise UsageError(f"{file} has a time that is not above 0, or not within its interval")
    doubt = "it was taken while the device ran slow" if timed.flagged else None
    value, low, high = (each / 1000 for each in (time.value, time.low, time.high))
    return Finding(value, "us", low, high, better=better, warning=doubt, basis=time.basis)
