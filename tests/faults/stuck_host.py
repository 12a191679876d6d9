"""A host whose worker gets stuck in the driver. It then prints the ids of its workers.

Usage: python -m tests.faults.stuck_host ENGINE OWN_DEADLINE_SECONDS
"""

import sys

import pytest

from tests.faults import tap
from vkbench.cli.main import main


def run(engine, own_seconds):
    tapped, deadline = tap.Tap(pytest.MonkeyPatch()), f"deadline {own_seconds}"
    tap.HUNG_SECONDS = 600
    unsent = [deadline]  # in place of the first dispatch, and of the minute that it was given

    def on_step(worker, line):
        if worker.shader(line).startswith("atomic."):
            return unsent.pop() if unsent else tap.endless(line)
        return None

    def on_reply(worker, line, reply):
        if line == deadline:
            print(*(each.pid for each in tapped.workers), flush=True)

    tapped.on_step, tapped.on_reply = on_step, on_reply
    return main(["atomic", "-d", "llvmpipe", "--engine", engine])


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]))
