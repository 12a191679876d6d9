"""A phone that sleeps while it is measured."""

import json
from contextlib import closing

import pytest

import vkbench
from tests.profile_support import EXAMPLES
from vkbench.device.gpu import Gpu

ANDROID = vkbench.Target(android=True)


def slept(notices):
    return [notice.seen for notice in notices if notice.kind == "phone-slept"]


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ("Awake", ("Awake", 5000), []),
        ("Awake", ("Dozing", 9000), ["The phone fell asleep during the run."]),
        ("Awake", ("Awake", 9000), ["The phone fell asleep during the run."]),  # and woke again
        ("Asleep", ("Asleep", 5000), ["The phone was asleep when the run began."]),
        ("", ("", 9000), []),  # it does not say
    ],
)
def test_sleep_is_noticed_between_experiments(phone, first, later, expected):
    phone.wakefulness = first
    with closing(Gpu(ANDROID)) as gpu:
        phone.wakefulness, phone.last_sleep_ms = later
        gpu.release()
    assert slept(gpu.notices) == expected


def doze_at_the_first_dispatch(phone):
    def on_step(line):
        if line.startswith("dispatch"):
            phone.wakefulness = "Dozing"

    phone.on_step = on_step


def test_a_sleep_in_the_last_aspect_is_saved_with_the_run(phone, tmp_path):
    doze_at_the_first_dispatch(phone)
    vkbench.arch("DispatchLatency", quick=True, out=tmp_path / "run", target=ANDROID)
    saved = json.loads((tmp_path / "run" / "report.json").read_text())
    assert "phone-slept" in [each["kind"] for each in saved["warnings"]]


@pytest.mark.parametrize("command", ["atomic", "profile"])
def test_other_commands_say_so_too(phone, command):
    doze_at_the_first_dispatch(phone)
    if command == "atomic":
        result = vkbench.atomic(workgroups=1, iterations=16, target=ANDROID)
    else:
        given = {"workgroups": 1, "buffers": [1024, 1024], "push": 2, "ceilings": False}
        result = vkbench.profile(EXAMPLES / "saxpy.comp", **given, target=ANDROID)
    assert slept(result.warnings)
