"""The runner's steps on lavapipe, under AddressSanitizer, UBSan and the validation layer."""

import base64
import dataclasses
import os
import random
import subprocess
from pathlib import Path

import pytest

from tests.runner_support import fuzz
from tests.runner_support.harness import (
    SUMS,
    VALIDATION,
    encode,
    every_kind_of_object,
    lavapipe,
    shipped_runner,
    spirv,
    talk,
)
from vkbench.model.device import DeviceInfo

MIB = 1 << 20


def silently(steps):
    result = talk(steps, VALIDATION)
    assert (result.status, result.stderr) == (0, "")
    return result


def test_the_validation_layer_is_really_listening():
    steps = ["open 0", f"shader 1 {encode(spirv('sum'))}", "pipeline 2 1 - 2 -"]
    assert "VUID-" in talk(steps, VALIDATION).stderr


def test_a_device_is_described_with_exactly_the_keys_of_device_info():
    (device,) = silently(["devices"]).answer(0)
    from_elsewhere = {"platform", "stated_cores", "stated_l2_bytes"}
    assert set(device) == {field.name for field in dataclasses.fields(DeviceInfo)} - from_elsewhere
    info = DeviceInfo.from_json(device)
    assert info.is_software
    assert {"shaderInt64", "shaderFloat16", "subgroupBasic", "subgroupQuad"} <= set(info.features)


@pytest.mark.parametrize("memory", ["device", "private", "host", "staging"])
def test_every_kind_of_input_reaches_the_shader(memory):
    result = silently(["open 0", *every_kind_of_object(memory)])
    assert result.words(-1) == SUMS
    start, end, host_ns = result.answer(-2)
    assert 0 < start <= end
    assert host_ns > 0


@pytest.mark.parametrize("memory", ["device", "host"])
def test_bytes_come_back_at_any_offset_and_length(memory):
    data = random.Random(1).randbytes(4 * MIB)
    steps = ["open 0", f"buffer 1 {4 * MIB + 3} {memory}", f"write 1 3 {encode(data)}"]
    sizes = [0, 1, 2, 3, 4 * MIB]
    result = silently([*steps, *(f"read 1 3 {size}" for size in sizes)])
    for index, size in enumerate(sizes, start=len(steps)):
        assert base64.b64decode(result.answer(index)) == data[:size]


def test_a_fill_touches_only_its_range():
    steps = [
        "open 0",
        "buffer 1 16 device",
        "fill 1 0 16 1",
        "fill 1 4 8 4294967295",
        "read 1 0 16",
    ]
    assert silently(steps).words(-1) == [1, 2**32 - 1, 2**32 - 1, 1]


def test_a_failure_skips_the_rest_of_its_request_only():
    replies = silently(["buffer 1 4 host", "open 0", "nonsense", "end", "open 0", "end"]).replies
    assert replies == ["error usage no device is open", "skip", "skip", "ok", "ok", "ok"]


def test_carriage_returns_are_ignored_and_a_line_cut_short_is_not_run():
    assert silently(b"deadline 5\r\nend\r\ndeadline 1").replies == ["ok", "ok"]


def test_sense_reads_the_start_of_each_file_and_never_waits(tmp_path):
    (tmp_path / "long é").write_bytes(b"7" * 300)
    os.mkfifo(tmp_path / "pipe")
    paths = [encode(bytes(tmp_path / name)) for name in ("long é", "missing", "pipe", "")]
    result = silently([f"sense {','.join(paths)}", "sense -"])
    assert (result.answer(0), result.answer(1)) == ([encode(b"7" * 256), None, "", None], [])


def test_bad_steps_are_refused_by_name_and_change_nothing():
    module = spirv("sum")
    refusals = {
        "": "usage unknown step",
        "end now": "usage unknown step",
        "free 1 2": "usage free takes 1 words",
        "free \t1": "usage a line holds printable ASCII",
        "write 1 0 " + "A" * 8 * MIB: "usage a line holds at most 8 MiB",
        "open 0": "usage a device is already open",
        "deadline 0": "usage the deadline must be",
        "buffer 0 4 host": "usage an id must be a number from 1 to 4095",
        "buffer 4096 4 host": "usage an id must be",
        "buffer 1 4 host": "usage id 1 is in use",
        "buffer 9 0 host": "usage the size must be",
        f"buffer 9 {2**64} host": "usage the size must be",
        f"buffer 9 {2**64 - 1} host": "memory 18446744073709551615 bytes exceed",
        "buffer 9 4 fast": "usage unknown memory 'fast'",
        "free 9": "usage id 9 is unused",
        "read 4 0 4": "usage id 4 is an image, not a buffer",
        "read 1 13 4": "usage 4 bytes at offset 13 do not fit",
        f"read 1 {2**64 - 1} 2": "usage 2 bytes at offset",
        f"read 7 0 {4 * MIB + 1}": "usage the size must be",
        f"write 7 0 {encode(bytes(4 * MIB + 1))}": "usage the data must be base64 of at most",
        "write 1 0 AA=A": "usage the data must be base64",
        "fill 1 2 4 0": "usage a fill's offset and size are multiples of 4",
        "copy 1 1 4": "usage a buffer cannot be copied onto itself",
        "copy 3 1 20": "usage 20 bytes at offset 0 do not fit",
        "image 9 99999 1 rgba8 nearest": "unsupported an image may be at most",
        "image 9 1 1 rgba32ui linear": "unsupported the device cannot sample rgba32ui",
        "upload 4 1": "usage the image needs 64 bytes",
        "shader 9 AAAA": "usage the shader is not SPIR-V",
        f"shader 9 {encode(module[:-4])}": "usage the SPIR-V is cut short",
        f"shader 9 {encode(module + bytes(4))}": "usage the SPIR-V is damaged",
        f"shader 9 {encode(module.replace(b'main', b'mane'))}": "usage the shader has no compute",
        f"shader 9 {encode(module[:5] + bytes([9]) + module[6:])}": "unsupported the shader is",
        "pipeline 9 5 0:storage,0:image 0 -": "usage a binding, 0, is given twice",
        "pipeline 9 5 " + "0:storage," * 64 + "1:image 0 -": "usage at most 64 bindings",
        "pipeline 9 5 0:storage:8:1 0 -": "usage a set must be",
        "pipeline 9 5 0:storage:0:64,1:uniform 0 -": "unsupported the device binds at most",
        "texture 9 2d 1,1,2 r32f both nearest:clamp": "unsupported an image may be at most",
        "texture 9 3d 1,1 r32f both nearest:clamp": "usage an extent has three numbers",
        "texture 9 3d 1,1,1 r33f both nearest:clamp": "usage unknown format",
        "download 4 7": "usage only a storage image",
        "dispatch 6 1 1 1 4,1,2 @1,^1": "usage only a general buffer has an address",
        "pipeline 9 5 - 65 -": "usage the push words must be",
        "pipeline 9 5 - 0 1": "usage a constant's id needs one colon",
        "dispatch 6 0 1 1 4,1,2 6,7": "usage a workgroup count must be",
        "dispatch 6 1 1 99999 4,1,2 6,7": "unsupported 99999 workgroups exceed",
        "dispatch 6 1 1 1 4,1 6,7": "usage the pipeline takes 3 resources",
        "dispatch 6 1 1 1 4,1,2 6": "usage the pipeline takes 2 push words",
        "dispatch 6 1 1 1 1,1,2 6,7": "usage id 1 is a buffer, not an image",
        "dispatch 6 1 1 1 4,1,7 6,7": "unsupported a buffer of 8388608 bytes exceeds maxUniform",
    }
    setup = ["open 0", *every_kind_of_object(), f"buffer 7 {8 * MIB} device"]
    steps = [*setup, *(each for step in refusals for each in (step, "end")), "read 1 0 16"]
    result = silently(steps)
    for refusal, reply in zip(refusals.values(), result.replies[len(setup) : -1 : 2], strict=True):
        assert reply.startswith(f"error {refusal}")
    assert result.words(-1) == SUMS


def test_mutated_steps_never_crash_or_misuse_vulkan():
    done, refused = fuzz.run_seed(seed=0, count=4000)
    assert min(done, refused) > 400


def test_a_thousand_rounds_of_making_and_freeing_leak_nothing():
    """lavapipe's device memory is the process's own, so its size shows both kinds of leak."""
    steps = [*every_kind_of_object(), f"buffer 7 {MIB} device", f"fill 7 0 {MIB} 1"]
    # A dispatch would compile the shader, which takes too long to do a thousand times.
    steps = [step for step in steps if not step.startswith("dispatch")]
    steps += [f"free {number}" for number in range(1, 8)]
    steps += ["dispatch 9 1 1 1 - -", "end"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([shipped_runner()], env=lavapipe(), **pipes) as runner:

        def run(request):
            print(*request, sep="\n", file=runner.stdin, flush=True)
            assert all(runner.stdout.readline().startswith("ok") for _ in request)

        def resident_bytes_after(rounds):
            for _ in range(rounds):
                run(steps)
            pages = Path(f"/proc/{runner.pid}/statm").read_text().split()[1]
            return int(pages) * os.sysconf("SC_PAGE_SIZE")

        runner.stdout.readline()
        run(["open 0", f"shader 8 {encode(spirv('empty'))}", "pipeline 9 8 - 0 -"])
        settled = resident_bytes_after(50)
        assert resident_bytes_after(1000) - settled < 4 * MIB


def test_freed_objects_are_destroyed():
    """At the device's end the validation layer lists any that were not."""
    steps = [*every_kind_of_object(), *(f"free {number}" for number in range(1, 7))]
    assert all(reply.startswith("ok") for reply in silently(["open 0", *steps * 2]).replies)
