from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import pytest

from vkbench import Target, UsageError
from vkbench.cli.binding import bind
from vkbench.cli.help import command_help
from vkbench.cli.options import describe


def command(
    *names: str,
    workgroups: int = 1,
    workgroup_size: int | None = None,
    contention: tuple[int, ...] = (),
    define: list[str] | None = None,
    budget: float | None = None,
    order: Literal["relaxed", "seq_cst"] = "relaxed",
    all: bool = False,
    out: Path | None = None,
    target: Target,
):
    """Try things.

    Args:
        workgroups: How many: one or more,
            over two lines.
    """
    return SimpleNamespace(**locals())


def one_operand(shader: Path, *, size: int):
    return shader, size


MADE = describe(
    "made", SimpleNamespace(command=command, SHORT_FLAGS={"w": "workgroups", "c": "contention"})
)


def bound(line):
    return bind(MADE, line.split() if isinstance(line, str) else line)()


@pytest.mark.parametrize(
    "line", ["-w 46", "-w46", "-w=46", "--workgroups 46", "--workgroups=46", "-w 46 -w 46"]
)
def test_every_spelling_of_a_flag(line):
    assert bound(line).workgroups == 46


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("--workgroup-size 64", "workgroup_size", 64),
        ("--workgroup_size 64", "workgroup_size", 64),
        ("-w -3", "workgroups", -3),
        ("-c 1,2,4", "contention", (1, 2, 4)),
        ("-c 8", "contention", (8,)),
        ("-c 1,2 -c4", "contention", (1, 2, 4)),
        ("--define a=1,2 --define b=3", "define", ["a=1,2", "b=3"]),
        ("--budget 1e1", "budget", 10.0),
        ("--order SEQ_CST", "order", "seq_cst"),
        ("--all=false", "all", False),
        ("--no-all", "all", False),
        ("--out run#2.json", "out", Path("run#2.json")),
        ("--out True", "out", Path("True")),
        ("--out=-x", "out", Path("-x")),
        ("--out=~/x", "out", Path.home() / "x"),
        ("1e5 [1] - 00000", "names", ("1e5", "[1]", "-", "00000")),
        ("-- --all -w --interactive", "names", ("--all", "-w", "--interactive")),
    ],
)
def test_words_are_converted_by_annotation_alone(line, name, value):
    assert getattr(bound(line), name) == value


def test_a_switch_does_not_swallow_the_next_word():
    got = bound("--all Gflops")
    assert (got.all, got.names) == (True, ("Gflops",))


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("", Target()),
        ("--android", Target(android=True)),
        ("--android -d0", Target(android=True, device="0")),
        ("--android 1e5", Target(android="1e5")),
        ("--android=00000", Target(android="00000")),
        ("--ssh me@lab --max-dispatch-ms 50", Target(ssh="me@lab", max_dispatch_ms=50)),
    ],
)
def test_the_target_is_made_of_its_flags(line, target):
    assert bound(line).target == target


def test_a_file_after_android_is_no_serial():
    got = bound(["--android", __file__])
    assert (got.target.android, got.names) == (True, (__file__,))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--out", "--out needs a value"),
        ("--out --all", "--out needs a value"),
        ("--out=", "--out cannot be empty"),
        ("-w 1.5", "--workgroups takes a whole number, not '1.5'"),
        ("-w 1 -w 2", "--workgroups is given twice"),
        ("-c 1,,2", "--contention cannot be empty"),
        ("--budget nan", "--budget takes a number"),
        ("--order fast", "--order takes relaxed or seq_cst, not 'fast'"),
        ("--all=maybe", "--all takes true or false"),
        ("--contension 2", "did you mean --contention?"),
        ("-z", "no flag -z"),
        ("--android --ssh lab", "not both"),
    ],
)
def test_bad_usage_is_refused_before_the_command_runs(line, message):
    with pytest.raises(UsageError) as raised:
        bind(MADE, line.split())
    assert message in str(raised.value)


def test_required_operands_and_flags():
    made = describe("made", SimpleNamespace(command=one_operand))
    assert bind(made, ["--size", "3", "7"])() == (Path("7"), 3)
    for words, message in [([], "needs SHADER"), (["a"], "needs --size"), (["a", "b"], "'b'")]:
        with pytest.raises(UsageError, match=message):
            bind(made, words)


def test_help_shows_short_flags_meanings_defaults_and_the_target():
    text = " ".join(command_help(MADE).split())
    assert "-w, --workgroups N How many: one or more, over two lines. Default: 1." in text
    assert "--android [SERIAL]" in text
    assert "-d, --device" in text
