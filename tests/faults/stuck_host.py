"""A host whose worker gets stuck in the driver. It then prints the ids of its workers.

Usage: python -m tests.faults.stuck_host ENGINE OWN_DEADLINE_SECONDS
"""

import sys

import pytest

from tests.faults import tap
from vkbench.cli.main import main
from vkbench.device.worker import Worker


def run(engine, own_seconds):
    tapped = tap.Tap(pytest.MonkeyPatch())
    deadline = f"deadline {own_seconds}\n"  # in place of the minute that a dispatch is given

    def on_step(worker, line):
        return deadline + tap.endless(line) if worker.shader(line).startswith("atomic.") else None

    def on_reply(worker, line, reply):
        if not line.startswith(deadline):
            return None
        print(*(each.pid for each in tapped.workers), flush=True)
        return Worker._next(worker, "dispatch", 600)  # `reply` was only to the deadline

    tapped.on_step, tapped.on_reply = on_step, on_reply
    return main(["atomic", "-d", "llvmpipe", "--engine", engine])


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]))
