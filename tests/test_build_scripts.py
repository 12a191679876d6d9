"""The shader build, and the set-up's decisions, with stand-ins for the system's tools."""

import shutil
import subprocess
import sys

import pytest

from scripts import kompute, shaders
from scripts.outputs import ROOT, BuildError

SHADER = """#version 450
#extension GL_GOOGLE_include_directive : require
// variant one: -DSIZE=1
// variant two: -DSIZE=2 -DUNUSED
#include "outer.glsl"
void main() {}
"""


@pytest.fixture
def sources(tmp_path):
    (tmp_path / "kernel.comp").write_text(SHADER)
    (tmp_path / "outer.glsl").write_text('#include "inner.glsl"\n')
    (tmp_path / "inner.glsl").write_text("layout(local_size_x = SIZE) in;\n")
    (tmp_path / "plain.comp").write_text("#version 450\nvoid main() {}\n")
    return tmp_path


def build(sources):
    shaders.build(sources, sources / "out")
    return {path.name: path.stat().st_mtime_ns for path in (sources / "out").iterdir()}


def test_only_shaders_whose_sources_changed_are_rebuilt(sources):
    first = build(sources)
    assert set(first) == {"kernel.one.spv", "kernel.two.spv", "plain.spv"}
    assert len({(sources / "out" / name).read_bytes() for name in first}) == 3
    (sources / "inner.glsl").write_text("layout(local_size_x = SIZE + 1) in;\n")
    changed = {name for name, time in build(sources).items() if time != first[name]}
    assert changed == {"kernel.one.spv", "kernel.two.spv"}


def test_a_broken_or_removed_shader_leaves_no_output_and_stops_no_other(sources):
    build(sources)
    (sources / "inner.glsl").write_text("nonsense")
    (sources / "plain.comp").rename(sources / "renamed.comp")
    with pytest.raises(BuildError, match="2 of 3 shaders failed"):
        build(sources)
    assert [path.name for path in (sources / "out").iterdir()] == ["renamed.spv"]


@pytest.fixture
def packages(tmp_path):
    """Runs packages.sh with only stand-ins on PATH. Returns its outcome and what it ran as root."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    tools = tmp_path / ".venv" / "bin"
    tools.mkdir(parents=True)
    (tools / "python").symlink_to(sys.executable)
    (tools / "grep").symlink_to(shutil.which("grep"))
    log = tmp_path / "as-root"

    def run(needs, missing, *, sudo=True, apt=True):
        scripts = {"id": "echo 1000", "rm": ""}
        if sudo:
            scripts["sudo"] = 'echo "$*" >> as-root'
        if apt:
            scripts["apt-get"] = "exit 1"
            scripts["dpkg-query"] = f"case $4 in {missing}) ;; *) echo installed;; esac"
        for name, body in scripts.items():
            (tools / name).write_text(f"#!/bin/sh\n{body}\n")
            (tools / name).chmod(0o755)
        log.write_text("")
        command = ["/bin/sh", "scripts/packages.sh", needs]
        options = {"capture_output": True, "text": True, "env": {"PATH": str(tools)}}
        return subprocess.run(command, cwd=tmp_path, check=False, **options), log.read_text()

    return run


def test_running_installs_only_what_it_needs_and_says_so(packages):
    done, as_root = packages("run", "cmake|adb|chromium")
    assert (done.returncode, done.stdout) == (0, "Installing system packages: adb cmake\n")
    assert as_root.endswith("install --yes --no-install-recommends adb cmake\n")


def test_nothing_runs_as_root_when_nothing_is_missing(packages):
    done, as_root = packages("test", "nothing")
    assert (done.returncode, done.stdout, done.stderr, as_root) == (0, "", "", "")


def test_the_ssh_service_is_blocked_before_it_is_installed_and_disabled_after(packages):
    _, as_root = packages("test", "openssh-server")
    places = [as_root.index(part) for part in ("sshd_not_to_be_run", "openssh-server", "disable")]
    assert places == sorted(places)
    assert "ssh" not in packages("test", "adb")[1]


@pytest.mark.parametrize(("needs", "status"), [("run", 0), ("test", 1)])
def test_without_root_the_missing_packages_are_named(packages, needs, status):
    done, _ = packages(needs, "cmake|libfmt-dev", sudo=False)
    assert done.returncode == status
    assert "apt-get install cmake libfmt-dev" in done.stderr


def test_other_systems_are_told_what_to_install(packages):
    done, as_root = packages("run", "", apt=False)
    assert (done.returncode, as_root) == (0, "")
    assert "Vulkan loader" in done.stderr


def test_a_failed_kompute_build_stops_only_the_tests(tmp_path, monkeypatch, capsys):
    attempts = []
    monkeypatch.setattr(kompute, "FAILED", tmp_path / "failed")
    monkeypatch.setattr(kompute, "is_installed", lambda: False)
    monkeypatch.setattr(kompute, "install", lambda: attempts.append(1))
    assert [kompute.main(optional=True) for _ in range(2)] == [0, 0]
    assert len(attempts) == 1
    assert "goes on with its native engine" in capsys.readouterr().err
    assert (kompute.main(optional=False), len(attempts)) == (1, 2)


def test_the_set_up_builds_the_runners_of_phones_too():
    plan = ["make", "--dry-run", "setup"]
    done = subprocess.run(plan, cwd=ROOT, capture_output=True, encoding="utf-8", check=True)
    assert "scripts.runners all" in done.stdout
