"""The three main commands through adb and ssh, beside a local run. Times are never compared."""

import json

import pytest

from tests.remote.servers import wait_until

ATOMIC = ("atomic", "-w", 2, "-c", 8, "-p", 4, "-i", 64, "--workgroup-size", 128)
HEATMAP = ("heatmap", "-w", 1, "-i", 16, "-c", "1,8", "-p", "1,4", "--quick")
ASPECTS = ("WarpSizeMethodA", "DispatchLatency")
ARCH = ("arch", *ASPECTS, "--quick")
NO_DRIVER = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], "/nowhere.json")


def pick(document, *keys):
    return {key: document[key] for key in keys}


def file_names(folder):
    """Without plots, since which of them are drawn depends on the times."""
    return {path.name for path in folder.iterdir() if path.is_file()}


def lasting_parts(run_cli, folder, *flags, env=None):
    """What each command gives that does not depend on timing."""

    def run(*command):
        done = run_cli(*command, "-d", "llvmpipe", "--json", *flags, env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    atomic = run(*ATOMIC)
    (sweep,) = run(*HEATMAP, "--out", folder / "heatmap")["sweeps"]
    arch = run(*ARCH, "--out", folder / "arch")
    assert atomic["throughput"] > 0
    assert all(cell["throughput"] > 0 for cell in sweep["cells"])
    assert all(each["status"] in ("measured", "inconclusive") for each in arch["aspects"].values())
    return {
        "keys": [list(each) for each in (atomic, sweep, arch)],
        "device": arch["device"] | {"platform": None, "heap_free_bytes": None},
        "atomic": pick(atomic, "errors", "engine", "iterations", "workgroups", "workgroup_size"),
        "cells": [pick(cell, "contention", "padding", "failed") for cell in sweep["cells"]],
        "title": (folder / "heatmap" / "result.txt").read_text().splitlines()[0],
        "engines": {name: each["engine"] for name, each in arch["aspects"].items()},
        "files": [file_names(folder / name) for name in ("heatmap", "arch")],
    }


@pytest.fixture(scope="module")
def local(run_cli, tmp_path_factory):
    return lasting_parts(run_cli, tmp_path_factory.mktemp("local"), "--engine", "native")


def test_through_adb_with_no_driver_on_the_host(phone, local, run_cli, tmp_path):
    assert lasting_parts(run_cli, tmp_path, "--android", phone.serial, env=NO_DRIVER) == local
    assert len(phone.pushed) == 1
    wait_until(phone.is_idle)


def test_through_ssh_with_no_driver_on_the_host(sshd, local, run_cli, tmp_path):
    assert lasting_parts(run_cli, tmp_path, "--ssh", "board", env=NO_DRIVER) == local
    wait_until(lambda: not sshd.runners())


def test_after_a_pulled_cable_the_same_command_resumes(phone, adb, run_cli, tmp_path):
    out = tmp_path / "run"
    command = (*ARCH, "-d", "llvmpipe", "--android", "--out", out)
    first_table = out / f"{ASPECTS[0]}.csv"
    phone.on_step = lambda line: first_table.exists() and phone.pull_cable()
    cut = run_cli(*command)
    assert cut.returncode == 1
    assert "was disconnected; plug it in again" in cut.stderr.splitlines()[-1]
    wait_until(phone.is_idle)
    finished = first_table.read_bytes()

    phone.on_step = lambda line: None
    adb.plug_in(phone)
    resumed = run_cli(*command, "--json")
    assert resumed.returncode == 0, resumed.stderr
    assert f"Reusing {ASPECTS[0]}" in resumed.stderr
    assert first_table.read_bytes() == finished
    report = json.loads(resumed.stdout)
    assert report["aspects"][ASPECTS[1]]["status"] != "failed"
    assert report["device"]["platform"]["model"] == "Loopback Stand-in 1"
