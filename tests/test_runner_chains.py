"""The runner's chains of dispatches, its choice of memory type, and the host's own copies."""

import re

import pytest

from tests.runner_support.harness import (
    SUMS,
    VALIDATION,
    every_kind_of_object,
    fake_loader,
    talk,
    words,
)

LAVAPIPE_FLAGS = 15


@pytest.mark.parametrize("between", ["barrier", "submission"])
def test_a_chain_runs_every_link_in_order(between):
    """The objects' own dispatches add up three workgroups; these add six more."""
    chain = f"chain 6 1 1 1 4,1,2 6,7 3 {between}"
    said = talk(["open 0", *every_kind_of_object(), chain, chain, "read 1 0 16"], VALIDATION)
    assert said.words(-1) == [3 * each for each in SUMS]
    start, end, host_ns = said.answer(-2)
    assert (start == end == 0) == (between == "submission")
    assert host_ns > 0
    assert (said.stderr, said.status) == ("", 0)


def test_the_host_copies_between_mappings():
    typed = [f"typed {number} 16 {LAVAPIPE_FLAGS}" for number in (1, 2)]
    copies = ["hostcopy 1 2 4 read", "hostcopy 1 2 8 write"]
    steps = ["open 0", *typed, f"write 1 0 {words(1, 2, 3, 4)}", "fill 2 0 16 9", *copies]
    said = talk([*steps, "read 2 0 16"], VALIDATION)
    assert (said.words(-1), said.stderr) == ([1, 2, 9, 9], "")
    assert said.answer(-2)[:2] == [0, 0]


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("chain 6 1 1 1 4,1,2 6,7 65 submission", "usage"),
        ("chain 6 1 1 1 4,1,2 6,7 0 barrier", "usage"),
        ("chain 6 1 1 1 4,1 6,7 2 submission", "usage"),
        ("typed 9 16 16", "usage"),
        ("typed 9 16 1", "unsupported"),
        ("hostcopy 3 1 16 read", "usage"),
        ("hostcopy 3 3 65 read", "usage"),
    ],
)
def test_a_refused_step_leaves_the_runner_working(step, error):
    again = ["end", "dispatch 6 1 3 1 4,1,2 6,7", "read 1 0 16"]
    said = talk(["open 0", *every_kind_of_object(), step, *again], VALIDATION)
    assert said.replies[-4].startswith(f"error {error} ")
    assert (said.words(-1), said.stderr) == ([2 * each for each in SUMS], "")


def test_every_memory_type_is_described_and_chosen_by_its_flags():
    said = talk(["devices", "open 0", "typed 1 16 14", "typed 2 16 7"], fake_loader("discrete"))
    types = said.answer(0)[0]["memory_types"]
    assert [each["flags"] for each in types] == [0, 7, 33, 1, 6, 14]
    assert types[1]["heap_bytes"] == 256 << 20
    assert re.findall(r"memory type (\d)", said.stderr) == ["5", "1"]


def test_an_incoherent_mapping_is_flushed_after_a_write_and_invalidated_before_a_read():
    buffers = ["buffer 1 8 staging", "typed 2 8 11", "buffer 3 8 staging"]
    copies = ["hostcopy 1 2 8 write", "hostcopy 2 3 8 read"]
    steps = ["open 0", *buffers, f"write 1 0 {words(5, 6)}", *copies, "read 3 0 8"]
    said = talk(steps, fake_loader("incoherent"))
    assert said.words(-1) == [5, 6]
    assert re.findall("flush|invalidate", said.stderr) == ["flush", "invalidate"]
