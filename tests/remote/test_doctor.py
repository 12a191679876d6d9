"""`vkbench doctor`, on lavapipe and on a stand-in phone with faults."""

import base64
import json
import re
from importlib.util import find_spec

import pytest

import vkbench
from vkbench.model.errors import UsageError
from vkbench.model.target import Target

ANDROID = Target(android=True)


def checks_of(diagnosis):
    return {check.name: check for check in diagnosis.checks}


def test_a_local_device_is_checked_on_each_engine(run_cli):
    done = run_cli("doctor", "--json")
    document = json.loads(done.stdout)
    statuses = {check["name"]: check["status"] for check in document["checks"]}
    assert (done.returncode, document["ok"]) == (0, True)
    assert statuses["vulkan"] == statuses["native dispatch"] == "ok"
    assert statuses["kompute dispatch"] == ("ok" if find_spec("kp") else "skipped")
    assert "native timestamps" in statuses
    assert document["device"]["name"]


def test_a_phones_report_names_the_model_and_not_the_serial(phone, run_cli):
    done = run_cli("doctor", "--android")
    assert done.returncode == 0, done.stdout
    assert all(part in done.stdout for part in ("Stand-in 1", "Mesa LP15", "round trip", "Limits"))
    assert phone.serial not in done.stdout


def test_a_fault_is_a_failed_check_with_advice(attach, run_cli):
    attach("unauthorized")
    done = run_cli("doctor", "--android")
    assert done.returncode == 1
    assert re.search("failed +runner .*Allow USB debugging", done.stdout)


def test_a_phone_without_vulkan_is_still_described(phone):
    phone.environment |= dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], "/nowhere.json")
    diagnosis = vkbench.doctor(target=ANDROID)
    assert [check.status for check in diagnosis.checks] == ["ok", "failed"]
    assert "Stand-in 1" in checks_of(diagnosis)["runner"].detail
    assert not diagnosis.ok


@pytest.mark.parametrize(
    ("description", "seen"),
    [({"timestamp_bits": 0}, "has none"), ({"timestamp_period_ns": 1e6}, "longer than the host")],
)
def test_bad_timestamps_are_a_warning(phone, description, seen):
    phone.description = description
    diagnosis = vkbench.doctor(target=ANDROID)
    check = checks_of(diagnosis)["native timestamps"]
    assert (check.status, diagnosis.ok) == ("warning", True)
    assert seen in check.detail


def test_wrong_results_fail_the_dispatch(phone):
    def zeros(read):
        return b'ok "' + base64.b64encode(bytes(len(base64.b64decode(read[1])))) + b'"'

    phone.alter_reply = lambda line: re.sub(b'^ok "(.*)"', zeros, line)
    check = checks_of(vkbench.doctor(target=ANDROID))["native dispatch"]
    assert check.status == "failed"
    assert "wrong results" in check.detail


def test_a_cable_pulled_meanwhile_keeps_the_earlier_checks(phone):
    phone.on_step = lambda line: line.startswith("dispatch") and phone.pull_cable()
    checks = vkbench.doctor(target=ANDROID).checks
    assert [check.status for check in checks] == ["ok", "ok", "ok", "failed"]
    assert "disconnected" in checks[-1].detail


def test_a_bad_argument_is_not_a_fault_of_the_target():
    with pytest.raises(UsageError):
        vkbench.doctor(target=Target(ssh="-V"))
