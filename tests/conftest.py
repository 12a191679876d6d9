import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.no_default_adb import no_default_adb  # noqa: F401 - an autouse fixture
from vkbench.measure.bench import open_bench
from vkbench.model.target import Target

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and every process that a test starts would too.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def bench():
    with open_bench(Target(device="llvmpipe"), quick=True) as opened:
        yield opened


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the reference data in ../shared/data is not here")
    return SHARED_DATA


@pytest.fixture(scope="session")
def run_cli():
    def run(*args, cwd=None, env=None):
        return subprocess.run(
            [sys.executable, "-m", "vkbench", *map(str, args)],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=600,
            check=False,
        )

    return run
