"""Describes all that a program or a saved file may rely on, as sets of names.

`python -m tests.released FOLDER` writes a release's description, which later ones must contain.
"""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import vkbench
from vkbench.analysis import changepoints

FIXTURES = Path(__file__).parent / "fixtures"
SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
EXAMPLES = Path(__file__).parents[1] / "examples"
RUN, HEATMAP = FIXTURES / "format1" / "run", FIXTURES / "format1" / "heatmap"
COMMANDS = ("devices", "atomic", "heatmap", "arch", "report", "compare", "profile", "doctor")
RECORDED = {
    "format1/run": RUN,
    "h100-image-latency.csv": FIXTURES / "h100-image-latency.csv",
    "archprobe-pixel4": SHARED_DATA / "archprobe-pixel4",
    "h100-buffer-latency.csv": SHARED_DATA / "hopper" / "h100-buffer-latency.csv",
    "h200-buffer-latency.csv": SHARED_DATA / "hopper" / "h200-buffer-latency.csv",
}
# Their keys are data, which differs between machines.
OPEN_MAPPINGS = (
    *("aspects", "unknown", "shaders", "levels", "verdicts", "statistics", "unavailable"),
    *("platform", "latency_ns", "sensors", "sources", "while_running"),
)


def signatures():
    named = {name: getattr(vkbench, name) for name in vkbench.__all__}
    named |= {f"changepoints.{name}": getattr(changepoints, name) for name in changepoints.__all__}
    found = set()
    for name, each in named.items():
        if inspect.isclass(each) and issubclass(each, Exception):
            found |= {f"{name} is a {base.__name__}" for base in each.__mro__}
            found.add(f"{name} exits with {each.exit_code}")
            continue
        for at, parameter in enumerate(inspect.signature(each).parameters.values()):
            place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else at
            found.add(f"{name}: {place} {parameter.replace(annotation=parameter.empty)}")
        if inspect.isclass(each):
            found |= {f"{name}.{member}" for member in dir(each) if member[0] != "_"}
    return found


def flags():
    def of(command):
        argv = [sys.executable, "-m", "vkbench", command, "--help"]
        shown = subprocess.run(argv, capture_output=True, encoding="utf-8", check=True).stdout
        return re.findall(r"(?<![\w-])--?[a-z][\w-]*", shown)

    return {f"{command} {flag}" for command in COMMANDS for flag in of(command)}


def warning_kinds():
    source = "".join(each.read_text("utf-8") for each in Path(vkbench.__path__[0]).rglob("*.py"))
    return set(re.findall(r'(?:Notice\(\s*f?|TABLES_MISSING = )"([^"]+)"', source))


def attributes(value, path):
    if isinstance(value, Mapping):
        return {name for item in value.values() for name in attributes(item, f"{path}[]")}
    if isinstance(value, list | tuple):
        return {name for item in value for name in attributes(item, f"{path}[]")}
    if not dataclasses.is_dataclass(value):
        return set()
    found = {f"{path}.{name}" for name in dir(value) if name[0] != "_" and name != "of"}
    for field in dataclasses.fields(value):
        found |= attributes(getattr(value, field.name), f"{path}.{field.name}")
    return found


def keys(value, path):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, f"{path}/*")}
    if not isinstance(value, dict):
        return set()
    is_open = path.rpartition("/")[2] in OPEN_MAPPINGS and "value" not in value
    is_open |= path.endswith("aspects/*/findings")
    paths = {key: f"{path}/{'*' if is_open else key}" for key in value}
    return {key for name, inner in paths.items() for key in {inner, *keys(value[name], inner)}}


def results(folder):
    """Of every public function. Nothing that depends on this machine's timing is described."""
    target = vkbench.Target(device="llvmpipe")
    measured = vkbench.arch("CoreCount", "DispatchLatency", quick=True, out=folder, target=target)
    swept = vkbench.heatmap(contention=(1, 2), padding=1, out=folder / "swept", target=target)
    saxpy = {"threads": 1024, "buffers": ["4KiB"] * 2, "push": [2.0], "ceilings": False}
    found = {
        "devices": vkbench.devices(target=target),
        "doctor": vkbench.doctor(target=target),
        "atomic": vkbench.atomic(target=target),
        "heatmap": vkbench.heatmap(HEATMAP, out=folder / "heatmap"),
        "ratio": vkbench.heatmap(HEATMAP, HEATMAP / "result.txt", out=folder / "ratio"),
        "report": vkbench.report(RUN, out=folder / "report"),
        "compare": vkbench.compare(HEATMAP, HEATMAP / "result.txt", out=folder / "compare"),
        "profile": vkbench.profile(
            EXAMPLES / "saxpy.comp", **saxpy, out=folder / "profile", target=target
        ),
    }
    unsteady = re.compile(r"^(atomic|profile|doctor|devices).(warnings|counters.whole.\w+)\W")
    assert measured.aspects and swept.sweeps
    described = {
        "attributes": {each for name in found for each in attributes(found[name], name)},
        "keys": {
            each
            for name, result in found.items()
            for each in keys(json.loads(json.dumps(result.to_json())), name)
        },
        "files": {
            each.relative_to(folder).as_posix()
            for pattern in ("*.*", "*/*.*", "report/plots/*")
            for each in folder.glob(pattern)
            if each.parent != folder / "plots"
        },
        "columns": {
            f"{each.name}: {column}"
            for each in (*folder.glob("*.csv"), *folder.glob("compare/*.csv"))
            for column in each.read_text("utf-8-sig").partition("\n")[0].split(",")
            if column != "note" and not column.endswith(("_mhz", "_c", "_w"))  # sensors
        },
    }
    return {
        kind: {name for name in names if not unsteady.match(name)}
        for kind, names in described.items()
    }


def surface(folder):
    static = {"signatures": signatures(), "flags": flags(), "warnings": warning_kinds()}
    return static | results(folder)


def findings(path, out):
    """Each as its value, its interval and its unit."""
    return {
        f"{aspect}.{name}": [each.value, each.low, each.high, each.unit]
        for aspect, result in vkbench.report(path, out=out).aspects.items()
        for name, each in result.findings.items()
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        names = {kind: sorted(each) for kind, each in surface(Path(scratch, "all")).items()}
        runs = {
            name: findings(path, Path(scratch, str(at)))
            for at, (name, path) in enumerate(RECORDED.items())
        }
    Path(sys.argv[1], "surface.json").write_text(json.dumps(names, indent=0) + "\n")
    Path(sys.argv[1], "findings.json").write_text(json.dumps(runs).replace('], "', '],\n"') + "\n")
