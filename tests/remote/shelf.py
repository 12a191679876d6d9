"""What the fleet's tests share: a shelf of stand-in phones, and small commands for it."""

import csv
import json
import threading

import psutil

from scripts.outputs import ROOT

ASPECTS = ("WarpSizeMethodA", "DispatchLatency")
ARCH = ("arch", *ASPECTS, "--quick")
SAXPY = ROOT / "examples" / "saxpy.comp"
PROFILE_FLAGS = ("--threads", 1024, "--buffers", "4KiB,4KiB", "--push", 2, "--no-ceilings")
PROFILE_FLAGS += ("--no-count",)
PROFILE = ("profile", SAXPY, *PROFILE_FLAGS)


CASE = f"""import numpy as np
import vkbench

SPACE = {{"block": [16, 32, 64, 128]}}
x = np.arange(1024, dtype="float32")


def case(block=64):
    y = vkbench.Buffer(np.ones_like(x))
    launch = vkbench.Launch(
        {str(SAXPY)!r},
        workgroups=x.size // block,
        bindings={{0: vkbench.Buffer(x), 1: y}},
        spec={{0: block}},
        push=[2.0],
    )
    return vkbench.Case([launch], expect={{y: 2 * x + 1}})
"""


def write_case(folder):
    (folder / "saxpy.py").write_text(CASE)
    return folder / "saxpy.py"


def attach_shelf(attach, count):
    phones = [attach() for _ in range(count)]
    for number, phone in enumerate(phones):
        phone.properties["ro.serialno"] = f"UNIT{number}"
    return phones


def statuses(folder):
    devices = json.loads((folder / "fleet.json").read_bytes())["devices"]
    return {each["name"]: each["status"] for each in devices}


def csv_rows(folder):
    with (folder / "fleet.csv").open(encoding="utf-8", newline="") as stream:
        return {row["device"].removeprefix("'"): row for row in csv.DictReader(stream)}


def hold_at_first_dispatch(phone):
    """The phone's job stands still from `arrived` until `released`."""
    arrived, released = threading.Event(), threading.Event()

    def on_step(line):
        if line.startswith("dispatch"):
            arrived.set()
            released.wait(120)

    phone.on_step = on_step
    return arrived, released


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
