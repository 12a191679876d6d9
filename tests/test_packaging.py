"""The wheel, installed outside the checkout."""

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
from vkbench.version import VERSION


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    (path,) = folder.iterdir()
    return path


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """Runs vkbench from an environment that has the wheel, and no compiler on its PATH."""
    home = tmp_path_factory.mktemp("installed") / "a user's place"
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-index", wheel], check=True)
    # Borrows the dependencies. The link to the checkout is a .pth file, so it is not followed.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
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
def test_atomic_runs_from_the_wheel(installed, engine):
    assert "Kernel errors: 0" in installed("vkbench", "atomic", "--engine", engine)


def test_heatmap_runs_from_the_wheel(installed, tmp_path):
    installed("vkbench", "heatmap", "-c", "1,2", "-p", "1,2", "--quick", "--out", tmp_path)
    assert (tmp_path / "atomic_heatmap.png").read_bytes().startswith(b"\x89PNG")
    assert len((tmp_path / "result.txt").read_text().splitlines()) == 1 + 4


def test_arch_runs_from_the_wheel(installed, tmp_path):
    installed("vkbench", "arch", "WarpSizeMethodA", "--quick", "--out", tmp_path)
    assert "WarpSizeMethodA" in (tmp_path / "report.json").read_text()
    assert "</html>" in (tmp_path / "report.html").read_text()
