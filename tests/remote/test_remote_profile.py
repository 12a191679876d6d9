"""`vkbench profile` through adb and ssh, with no driver on the host."""

import json

import numpy as np
import pytest

from tests.profile_support import EXAMPLES
from tests.remote.test_remote_commands import NO_DRIVER


@pytest.mark.parametrize("way", ["phone", "sshd"])
def test_outputs_and_a_trace_come_back(way, request, run_cli, tmp_path):
    server = request.getfixturevalue(way)
    target = ["--android", server.serial] if way == "phone" else ["--ssh", "board"]
    y = np.arange(512, dtype=np.float32)
    np.save(tmp_path / "y.npy", y)
    flags = "-w 2 --buffers 2KiB,y.npy --push 2 --no-ceilings --save-outputs --out . --trace t.json"
    command = ["profile", EXAMPLES / "saxpy.comp", *flags.split(), "-d", "llvmpipe", "--json"]
    done = run_cli(*command, *target, cwd=tmp_path, env=NO_DRIVER)
    assert done.returncode == 0, done.stderr
    assert "only on this machine" in json.loads(done.stdout)["unavailable"]["counters"]
    expected = 2 * np.load(tmp_path / "input_0.npy") + y
    np.testing.assert_allclose(np.load(tmp_path / "output_1.npy"), expected, rtol=1e-6)
    assert "dispatch saxpy.comp" in (tmp_path / "t.json").read_text()
