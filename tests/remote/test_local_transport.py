"""Which runner each kind of host starts."""

import os
import platform
import shutil
import sys
from pathlib import Path

import pytest

from tests.remote.phone import write_files
from vkbench.device.gpu import list_devices
from vkbench.device.transports import runners
from vkbench.device.transports.local import LocalTransport
from vkbench.model.errors import UsageError
from vkbench.model.target import Target


@pytest.fixture
def pretend(monkeypatch, tmp_path):
    def pretend(system, machine):
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: machine)
        monkeypatch.setattr(runners, "RUNNERS", tmp_path)

    return pretend


@pytest.fixture
def plain_runner(monkeypatch, tmp_path):
    """The host's runner as an installer leaves it that drops the executable bit."""
    built = Path(LocalTransport().runner_command()[0])
    copy = tmp_path / built.parent.name / built.name
    copy.parent.mkdir()
    monkeypatch.setattr(runners, "RUNNERS", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shutil.copyfile(built, copy)


@pytest.fixture
def somebody_elses_runner(plain_runner, monkeypatch):
    chmod = Path.chmod

    def refuse(path, mode):
        if path == plain_runner:
            raise PermissionError
        chmod(path, mode)

    monkeypatch.setattr(Path, "chmod", refuse)
    return plain_runner


@pytest.mark.parametrize(
    ("system", "machine", "runner"),
    [
        ("Linux", "aarch64", "linux-aarch64/vkbench-runner"),
        ("Windows", "AMD64", "windows-x86_64/vkbench-runner.exe"),
        ("Darwin", "arm64", "macos-arm64/vkbench-runner"),
        ("Android", "armv8l", "android-armeabi-v7a/vkbench-runner"),
    ],
)
def test_each_host_starts_its_own_runner(pretend, tmp_path, system, machine, runner):
    pretend(system, machine)
    write_files(tmp_path, {runner: ""})
    assert LocalTransport().runner_command() == [str(tmp_path / runner)]


def test_termux_runs_the_android_runner_and_records_the_phone(pretend, tmp_path, monkeypatch):
    pretend("Linux", "aarch64")
    monkeypatch.setattr(sys, "getandroidapilevel", lambda: 24, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    getprop = '#!/bin/sh\ncase $1 in *.abi) echo arm64-v8a;; ro.product.model) echo "P 4";; esac'
    write_files(tmp_path, {"android-arm64-v8a/vkbench-runner": "", "getprop": getprop})
    (tmp_path / "getprop").chmod(0o755)
    transport = LocalTransport()
    assert "android-arm64-v8a" in transport.runner_command()[0]
    assert (transport.platform()["system"], transport.platform()["model"]) == ("Android", "P 4")


def test_a_host_with_no_runner_is_told_which_exist(pretend):
    pretend("Linux", "ppc64le")
    with pytest.raises(UsageError, match=r"no runner for Linux on ppc64le, only for .*macos-arm64"):
        LocalTransport().runner_command()


def test_a_runner_that_was_not_built_says_how_to_build_it(pretend):
    pretend("Linux", "aarch64")
    with pytest.raises(UsageError, match="linux-aarch64 has not been built; run `make runners`"):
        LocalTransport().runner_command()


def test_a_lost_executable_bit_is_restored(plain_runner):
    assert not os.access(plain_runner, os.X_OK)
    assert list_devices(Target())
    assert LocalTransport().runner_command() == [str(plain_runner)]


def test_a_runner_that_cannot_be_changed_is_run_from_a_copy(somebody_elses_runner, tmp_path):
    assert list_devices(Target())
    (copy,) = (tmp_path / "cache" / "vkbench").iterdir()
    assert LocalTransport().runner_command() == [str(copy)]


def test_with_nowhere_to_copy_it_the_message_says_what_to_do(somebody_elses_runner, tmp_path):
    (tmp_path / "cache").write_text("a file, which stops even root")
    with pytest.raises(UsageError, match=r"run `chmod \+x "):
        LocalTransport().runner_command()
