"""`vkbench tune` through adb and ssh, with no driver on the host."""

import json

import pytest

from tests.remote.test_remote_commands import NO_DRIVER
from tests.test_tune import CASE, case_file  # noqa: F401 - a fixture

# ruff: noqa: F811


@pytest.mark.parametrize("way", ["phone", "sshd"])
def test_a_crash_on_the_far_side_costs_one_trial(way, request, run_cli, case_file, tmp_path):
    server = request.getfixturevalue(way)
    target = ["--android", server.serial] if way == "phone" else ["--ssh", "board"]
    case_file.write_text(CASE.replace('"wrong"]', '"wrong", "crash"]'))
    command = ["tune", case_file, "--params", "block=64", "-d", "llvmpipe", "--json"]
    done = run_cli(*command, *target, cwd=tmp_path, env=NO_DRIVER)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["counts"] == {"ok": 1, "wrong": 1, "crashed": 1}
