"""Mutates valid steps, seeded. At length: `python -m tests.runner_support.fuzz 0 200`."""

import random
import re

import fire

from tests.runner_support.harness import SUMS, VALIDATION, encode, every_kind_of_object, spirv, talk

_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 16, 64, 65, 1023, 4095, 4096, 2**31, 2**32 - 1, 2**32]
_NUMBERS += [2**63, 2**64 - 4, 2**64 - 1, 2**64, 10**30]
_WORDS = [
    "",
    "-",
    "-1",
    "+1",
    "0x10",
    "1e3",
    "=",
    "====",
    "AAAA",
    "%s%n",
    ",",
    ":",
    "1," * 70,
    "end",
]
_WORDS += [
    "device",
    "host",
    "staging",
    "storage",
    "uniform",
    "image",
    "rgba8",
    "linear",
    "A" * 9000,
]
_REPLY = re.compile(r"ok( [\[\"][ -~]*)?|skip|error (usage|unsupported|memory) [ -~]+")


def _valid_steps():
    return [
        "devices",
        "open 0",
        "deadline 600",
        f"sense {encode(b'missing')},{encode(b'also missing')}",
        "fdinfo -",
        "mali close",
        "kgsl -",
        "buffer 1 64 device",
        "buffer 2 64 host",
        "image 3 2 2 rgba32f nearest",
        "upload 3 1",
        f"shader 4 {encode(spirv('empty'))}",
        "pipeline 5 4 0:storage,1:uniform,2:image 2 0:1,1:2",
        "write 1 4 AAAAAAAAAAA=",
        "fill 2 4 8 7",
        "read 1 4 8",
        "dispatch 5 1 1 1 1,2,3 1,2",
        "copy 1 2 16",
        "chain 5 1 1 1 1,2,3 1,2 2 submission",
        "buffer 20 64 general",
        "texture 21 2d-array 2,2,2 r32f both nearest:clamp",
        "download 21 20",
        "pipeline 22 4 0:storage-image:1:2,1:uniform-texels 2 -",
        "dispatch 22 1 1 1 21,21,20:r32f @20,^20",
        "typed 6 64 15",
        "hostcopy 2 6 16 read",
        "statistics 5",
        *(f"free {number}" for number in range(1, 9)),
    ]


def _mutate(step, chance):
    # A module that is well framed but wrong inside may crash the driver: only cut those short.
    if step.startswith("shader"):
        return step[: chance.randrange(len(step) + 1)]
    parts = re.split("([ ,:])", step)
    at = chance.randrange(len(parts))
    match chance.randrange(6):
        case 0 | 1 | 2:
            parts[at & ~1] = str(chance.choice(_NUMBERS))
        case 3:
            parts[at] = chance.choice(_WORDS)
        case 4:
            parts[at : at + 2] = parts[at : at + 2] * chance.choice([0, 2, 20])
        case _:
            parts[at] += chance.randbytes(chance.randrange(1, 5)).decode("latin-1")
    return "".join(parts).replace("\n", "")


def _is_slow(step):
    """Valid, but it would only wait: a huge allocation or grid, or a deadline of seconds."""
    name = step.partition(" ")[0]
    numbers = [int(number) for number in re.findall(r"\b[0-9]{1,10}\b", step)]
    if name == "deadline":
        return any(0 < number < 60 for number in numbers)
    return name in ("buffer", "dispatch") and sum(1023 <= each <= 2**31 for each in numbers) > 1


def run_seed(seed, count):
    """Returns how many steps succeeded and how many were refused."""
    chance, valid = random.Random(seed), _valid_steps()
    steps = ["open 0"]
    while len(steps) < 2 * count:
        step = chance.choice(valid)
        for _ in range(chance.choice([0, 0, 1, 1, 2])):
            step = _mutate(step, chance)
        if not _is_slow(step):
            steps += [step, "end"]
    # Whatever came before, the runner must still work.
    steps += [step for number in range(1, 7) for step in (f"free {number}", "end")]
    steps += every_kind_of_object()
    result = talk("".join(f"{step}\n" for step in steps).encode("latin-1"), VALIDATION, timeout=600)
    assert (result.status, result.stderr) == (0, ""), f"seed {seed}: {result.stderr}"
    for step, reply in zip(steps, result.replies, strict=True):
        assert _REPLY.fullmatch(reply), f"seed {seed}: {step[:80]!r} gave {reply[:200]!r}"
    assert result.words(-1) == SUMS
    refused = sum(reply.startswith("error") for reply in result.replies)
    return count - refused, refused


def main(first_seed, last_seed, count=10_000):
    totals = [run_seed(seed, count) for seed in range(first_seed, last_seed + 1)]
    print("{} steps done, {} refused".format(*map(sum, zip(*totals, strict=True))))


if __name__ == "__main__":
    fire.Fire(main)
