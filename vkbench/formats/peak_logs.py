"""What clpeak and vkpeak print or save, as our findings of the same meaning.

A figure with no such twin is left out. vkpeak's copies time memcpy on the host, and clpeak 1's
launch latency ends when the kernel starts, so neither is ours under another name.
"""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from vkbench.analysis.estimator import ASSUMED_HALF_WIDTH
from vkbench.files import read_exported_text
from vkbench.model.errors import UsageError
from vkbench.model.findings import Finding
from vkbench.model.notices import log
from vkbench.model.units import MIB

MAX_LOG_BYTES = 4 * MIB  # clpeak's longest, with five back ends and its prose, has 0.1
Key = tuple[str, str]  # an aspect and a finding

_FP32, _FP16 = ("Gflops", "fp32_gflops"), ("Gflops", "fp16_gflops")
_FP16_MATRIX, _INT8_MATRIX = ("Matrix", "fp16_matrix_gflops"), ("Matrix", "int8_matrix_gops")
# A test and its row, in lower case with spaces. The best of the rows that fit is the figure.
_TWINS: dict[str, Key] = {
    r"single precision compute/float\d*|/fp32 (scalar|vec4)": _FP32,
    r"half precision compute.*/half\d*|/fp16 (scalar|vec4)": _FP16,
    r"double precision compute/double\d*|/fp64 (scalar|vec4)": ("Instructions", "fp64_fma_gops"),
    r"integer compute( int32)?/int\d*|/int32 (scalar|vec4)": ("Instructions", "int32_fma_gops"),
    r"integer .*/short\d*|/int16 (scalar|vec4)": ("Instructions", "int16_fma_gops"),
    r"/int64 (scalar|vec4)": ("Instructions", "int64_fma_gops"),
    r".*/coopmat fp16|/fp16 matrix": _FP16_MATRIX,
    r".*/coopmat int8|/int8 matrix": _INT8_MATRIX,
    r"global memory bandwidth/float\d*": ("BufferBandwidth", "dram_read_gbps"),
    r"local memory bandwidth/float\d*": ("LocalMemBandwidth", "max_read_gbps"),
    r"transfer bandwidth/(enqueuewritebuffer|h2d).*": ("Transfer", "host_to_device_gbps"),
    r"transfer bandwidth/(enqueuereadbuffer|d2h).*": ("Transfer", "device_to_host_gbps"),
    r"kernel launch latency/roundtrip": ("DispatchLatency", "dispatch_round_trip_us"),
}
_OUR_UNITS = {"gflops": "GFLOP/s", "gops": "GOP/s", "gbps": "GB/s", "us": "us"}  # by suffix
_SCALES = dict.fromkeys(("gflops", "giops", "gops", "gbps", "us"), 1) | {"tflops": 1e3, "tops": 1e3}

_SIGNATURE = re.compile(
    r"<clpeak\b|\"clpeak_version\"|^\"?format_version\"?,\"?backend"
    r"|^[ \t]*(Single-precision compute|Global memory bandwidth) \(G"
    r"|^[ \t]*(fp|int)\d+-\w+ *= *[\d.,]+ G",
    re.MULTILINE,
)
_CONTEXT = re.compile(
    r"(Backend|Platform|Device|device|Driver version|driver)(?: \d+)? *[:=] *(.*)"
)
_TEST = re.compile(r"(.+) \(([A-Z]+)\)")
_CLPEAK_ROW = re.compile(r"([^:]*[^: ]) *: *(\d[^ ]*)( +\(was .*)?")
_VKPEAK_ROW = re.compile(r"(\w+-\w+) *= *(\S+) ([A-Z]+)")


@dataclass(frozen=True)
class PeakLog:
    """One device's figures."""

    device: str
    source: str  # the tool, and what it says of the back end and the driver
    findings: Mapping[Key, Finding]


@dataclass(frozen=True)
class _Figure:
    run: tuple[object, ...]  # tells one device's figures from the next one's
    device: str
    source: tuple[str, ...]
    test: str
    row: str
    unit: str
    value: str


def is_peak_log(path: Path) -> bool:
    try:
        return _SIGNATURE.search(read_exported_text(path, MAX_LOG_BYTES)) is not None
    except UsageError:
        return False


def read_peak_logs(path: Path) -> list[PeakLog]:
    if logs := parse_peak_logs(read_exported_text(path, MAX_LOG_BYTES), path):
        return logs
    raise UsageError(f"{path} holds no figure of clpeak or vkpeak that vkbench measures too")


def parse_peak_logs(text: str, path: Path) -> list[PeakLog]:
    """`path` names the text in messages, and a device that the text leaves unnamed."""
    start = text.lstrip().lstrip('"')
    readers = {"<": _from_xml, "{": _from_json, "format_version": _from_csv}
    read = next((each for sign, each in readers.items() if start.startswith(sign)), _from_text)
    logs: dict[tuple[object, ...], tuple[_Figure, dict[Key, Finding]]] = {}
    try:
        figures = list(read(text, path))
    except (ElementTree.ParseError, ValueError, csv.Error, LookupError, TypeError) as error:
        raise UsageError(f"{path} is cut short or damaged ({error}); save it again") from None
    for figure in figures:
        if (key := _twin(figure)) and (finding := _finding(key, figure, path)):
            found = logs.setdefault(figure.run, (figure, {}))[1]
            best = max if finding.better == "higher" else min
            found[key] = best(found.get(key, finding), finding, key=lambda each: each.value)
    return [
        PeakLog(first.device or path.stem, ", ".join(filter(None, first.source)), findings)
        for first, findings in logs.values()
    ]


def _twin(figure: _Figure) -> Key | None:
    name = re.sub("[-_]", " ", f"{figure.test}/{figure.row}".casefold())
    return next((key for pattern, key in _TWINS.items() if re.fullmatch(pattern, name)), None)


def _finding(key: Key, figure: _Figure, path: Path) -> Finding | None:
    """None for 0, which is what both tools print for a type that the device lacks."""
    what = f"{path}: {figure.row} is {figure.value[:40]} {figure.unit[:20]}"
    if not re.fullmatch(r"\d+(\.\d*)?(e[-+]?\d\d?)?|inf|-?nan", figure.value):
        raise UsageError(f"{what}, which is not a number with a decimal point")
    if figure.unit.casefold() not in _SCALES:
        raise UsageError(f"{what}, a unit that vkbench does not know")
    value = float(figure.value) * _SCALES[figure.unit.casefold()]
    if not 0 < value < math.inf:
        return None
    unit = _OUR_UNITS[key[1].rpartition("_")[2]]
    low, high = value * (1 - ASSUMED_HALF_WIDTH), value * (1 + ASSUMED_HALF_WIDTH)
    if unit == "us":
        return Finding(value, unit, low, high, better="lower", basis="assumed")
    return Finding(value, unit, low, high, better="higher", basis="assumed")


def _from_text(text: str, path: Path) -> Iterator[_Figure]:
    lines = [" ".join(line.split()) for line in text.split("\n")]
    # Both tools print two decimals, and vkpeak then its unit.
    if re.search(r"[:=] [\d.]+( G\w*)?$", lines[-1]) and not re.search(
        r": \d+\.\d\d$| G(FLOPS|IOPS|BPS)$", lines[-1]
    ):
        log.warning("%s, line %d is cut short, and is left out", path, len(lines))
        lines.pop()
    run, device, backend, driver, test, unit = 0, "", "", "", "", ""
    for number, line in enumerate(lines):
        if context := _CONTEXT.fullmatch(line):
            kind, said = context[1].casefold(), context[2]
            if kind == "device":
                run, device, driver, test = number, said, "", ""
            elif kind == "backend":
                backend = said
            elif kind.startswith("driver"):
                driver = said
        elif row := _VKPEAK_ROW.fullmatch(line):
            yield _Figure((run,), device, ("vkpeak", driver), "", row[1], row[3], row[2])
        elif row := _CLPEAK_ROW.fullmatch(line):
            yield _Figure((run,), device, ("clpeak", backend, driver), test, row[1], unit, row[2])
        elif heading := _TEST.fullmatch(line):
            test, unit = heading[1], heading[2]


def _from_xml(text: str, _: Path) -> Iterator[_Figure]:
    root = ElementTree.fromstring(text.lstrip())
    for number, device in enumerate(root.iter("device")):  # clpeak 1
        source = ("clpeak", device.get("driver_version", ""))
        for test in device:
            for row in test:
                figure = (test.tag, row.tag, test.get("unit", ""), (row.text or "0").strip())
                yield _Figure((number,), device.get("name", ""), source, *figure)
    for run in root.iter("run"):
        for test in run.iter("test"):
            for row in test.iter("metric"):
                named = {"test": test.attrib["name"], "metric": row.attrib["name"]}
                yield _entry({**run.attrib, **test.attrib, **named, "value": row.text})


def _from_json(text: str, _: Path) -> Iterator[_Figure]:
    return map(_entry, json.loads(text)["entries"])


def _from_csv(text: str, path: Path) -> Iterator[_Figure]:
    rows = list(csv.DictReader(io.StringIO(text.lstrip())))
    if rows and None in rows[-1].values():  # the value is never the last cell
        log.warning("%s: its last row is cut short, and is left out", path)
        rows.pop()
    return map(_entry, rows)


def _entry(entry: Mapping[str, Any]) -> _Figure:
    """A row of clpeak 2, which has these keys in each of its formats."""
    backend, device, test, row, unit = (
        str(entry[key]) for key in ("backend", "device", "test", "metric", "unit")
    )
    source = ("clpeak", backend, str(entry.get("driver", "")))
    value = str(entry.get("value") or 0).strip()
    return _Figure((backend, entry.get("platform"), device), device, source, test, row, unit, value)
