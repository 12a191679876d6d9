"""A loaded probe through adb, with no driver on the host."""

import json

from tests.probe_support import write_probe
from tests.remote.test_remote_commands import NO_DRIVER


def test_a_loaded_shader_proves_its_work_on_a_phone(phone, run_cli, tmp_path):
    flags = ["--android", phone.serial, "-d", "llvmpipe", "--max-dispatch-ms", 20_000, "--quick"]
    command = ["arch", "--load", write_probe(tmp_path), *flags, "--json"]
    done = run_cli(*command, cwd=tmp_path, env=NO_DRIVER)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["device"]["platform"]["model"] == "Loopback Stand-in 1"
    assert report["aspects"]["Mine"]["findings"]["time_ns"]["value"] > 0
