"""The wheel, and an install from a git URL, outside the checkout."""

import ast
import os
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from email import message_from_bytes
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from scripts import runners
from scripts.outputs import BUILT, ROOT
from tests.remote.shelf import write_case
from vkbench.version import VERSION


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    (path,) = folder.iterdir()
    return path


def git_url(folder):
    """Of a new repository with the checkout's files as they stand. Only the other hosts' runners
    come built, since the wheel's tests build those, and they take most of the time."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run([*git, "init", "--quiet", folder], check=True)
    git += ["--git-dir", folder / ".git", "--work-tree", ROOT]
    subprocess.run([*git, "add", "--all"], cwd=ROOT, check=True)
    runners.build(others := runners.TARGETS.keys() - {runners.host_target()})
    subprocess.run([*git, "add", "-f", *map(runners.runner_path, others)], cwd=ROOT, check=True)
    subprocess.run([*git, "commit", "-qnm", "All", "--no-gpg-sign"], cwd=ROOT, check=True)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """Runs vkbench from an environment that has it installed, and no compiler on its PATH."""
    home = tmp_path_factory.mktemp("installed") / "a user's place"
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    # Borrows the dependencies. The link to the checkout is a .pth file, so it is not followed.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    compiler = Path(sys.executable).with_name("glslangValidator")
    (home / "bin" / compiler.name).symlink_to(compiler)
    is_git = request.param == "git"
    source = git_url(tmp_path_factory.mktemp("git")) if is_git else request.getfixturevalue("wheel")
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps"]
    pip += ["--no-index", "--no-build-isolation", "--ignore-installed", "--no-cache-dir"]
    subprocess.run([*pip, source], env=os.environ | {"PYTHONPATH": ""}, cwd=home, check=True)
    environment = os.environ | {"PATH": str(home / "bin"), "PYTHONPATH": ""}

    def run(*command):
        options = {"capture_output": True, "text": True, "timeout": 300}
        done = subprocess.run(command, cwd=home, env=environment, check=False, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    origin = run("python", "-c", "import vkbench; print(vkbench.__file__)")
    assert Path(origin.strip()).is_relative_to(packages)
    return run


def test_one_wheel_holds_everything_for_every_host(wheel):
    assert wheel.name == f"vkbench-{VERSION}-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = [path for path in (ROOT / "vkbench").rglob("*") if path.is_file()]
    assert packed == {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    assert {*map(runners.runner_path, runners.TARGETS)} <= {*files}
    compiled = {path.name.partition(".")[0] for path in (BUILT / "shaders").iterdir()}
    assert compiled == {path.stem for path in (ROOT / "shaders").glob("*.comp")}


def test_the_wheel_declares_every_package_that_it_imports(wheel):
    with zipfile.ZipFile(wheel) as archive:
        metadata = message_from_bytes(archive.read(f"vkbench-{VERSION}.dist-info/METADATA"))
        sources = [archive.read(name) for name in archive.namelist() if name.endswith(".py")]
    declared = {
        re.match(r"[\w-]+", line)[0].lower()
        for line in metadata.get_all("Requires-Dist")
        if "'dev'" not in line
    }
    modules = set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    outside = modules - sys.stdlib_module_names - {"vkbench"}
    assert {providers[module][0].lower() for module in outside} <= declared


@pytest.mark.parametrize("engine", ["kompute", "native"])
def test_atomic_runs_once_installed(installed, engine):
    assert "Kernel errors: 0" in installed("vkbench", "atomic", "--engine", engine)


def test_heatmap_runs_once_installed(installed, tmp_path):
    installed("vkbench", "heatmap", "-c", "1,2", "-p", "1,2", "--quick", "--out", tmp_path)
    assert (tmp_path / "atomic_heatmap.png").read_bytes().startswith(b"\x89PNG")
    assert len((tmp_path / "result.txt").read_text().splitlines()) == 1 + 4


def test_arch_runs_once_installed(installed, tmp_path):
    installed("vkbench", "arch", "WarpSizeMethodA", "--quick", "--out", tmp_path)
    assert "WarpSizeMethodA" in (tmp_path / "report.json").read_text()
    assert "</html>" in (tmp_path / "report.html").read_text()


def test_tune_runs_once_installed(installed, tmp_path):
    shown = installed("vkbench", "tune", write_case(tmp_path), "--out", tmp_path / "out")
    assert "4 ok" in shown and "--params block=" in shown
