"""Builds what the runner's tests need, and talks to a runner in raw protocol lines."""

import base64
import json
import os
import struct
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from scripts import runners, shaders
from scripts.outputs import SCRATCH, is_current, replacing, run_tool

HERE = Path(__file__).parent
BUILT = SCRATCH / "runner-tests"
VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
}
SUMS = [3 * (1000 + 6 * 7 + row + texel) for row, texel in [(1, 12), (2, 13), (3, 14), (4, 15)]]


def encode(data):
    return base64.b64encode(data).decode()


def words(*values):
    return encode(struct.pack(f"<{len(values)}I", *values))


def _compiled(name, sources, options):
    output = BUILT / name
    if not is_current(output, [Path(__file__), *sources, *runners.SOURCE.glob("*.h")]):
        with replacing(output) as draft:
            run_tool(
                [
                    "gcc",
                    *runners.compile_options(),
                    *options,
                    "-o",
                    draft,
                    *sources,
                    "-ldl",
                    "-pthread",
                ]
            )
    return output


@cache
def sanitized_runner():
    options = ["-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    # Not position-independent, or older sanitizers crash at random under newer kernels.
    return _compiled("sanitized", sorted(runners.SOURCE.glob("*.c")), [*options, "-no-pie"])


@cache
def shipped_runner():
    runners.build([runners.host_target()])
    return runners.runner_path(runners.host_target())


@cache
def spirv(name):
    shaders.build(HERE, BUILT / "shaders")
    return (BUILT / "shaders" / f"{name}.spv").read_bytes()


@cache
def lavapipe():
    """An environment with lavapipe as the only device, and no other layer to add its noise."""
    manifests = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    assert manifests, "the tests need lavapipe: install mesa-vulkan-drivers"
    return os.environ | {
        "VK_ICD_FILENAMES": os.pathsep.join(map(str, manifests)),
        "NODEVICE_SELECT": "1",
        "XDG_RUNTIME_DIR": str(SCRATCH),
        # The runner has no heap of its own, and the driver's leaks are not ours.
        "ASAN_OPTIONS": "detect_leaks=0",
    }


def fake_loader(mode):
    """The environment that puts fake_loader.c in front of the real loader."""
    library = _compiled("fake/libvulkan.so.1", [HERE / "fake_loader.c"], ["-shared", "-fPIC", "-w"])
    real = subprocess.check_output(["gcc", "-print-file-name=libvulkan.so.1"], text=True).strip()
    return {"LD_LIBRARY_PATH": str(library.parent), "REAL_VULKAN": real, "FAKE_VULKAN": mode}


def fake_kernel(counts=None, **settings):
    """The environment that puts fake_kernel.c in front of the kernel's GPU drivers."""
    library = _compiled("fake/kernel.so", [HERE / "fake_kernel.c"], ["-shared", "-fPIC", "-w"])
    listed = "".join(
        f" {block}:{index}={value}" for (block, index), value in (counts or {}).items()
    )
    named = {f"FAKE_{name.upper()}": str(value) for name, value in settings.items()}
    return {"LD_PRELOAD": str(library), "FAKE_COUNTS": listed, **named}


@dataclass(frozen=True)
class Transcript:
    replies: list[str]
    stderr: str
    status: int

    def answer(self, index):
        word, _, text = self.replies[index].partition(" ")
        assert word == "ok", self.replies[index]
        return json.loads(text)

    def words(self, index):
        return [word for (word,) in struct.iter_unpack("<I", base64.b64decode(self.answer(index)))]


def talk(steps, environment=None, command=None, timeout=120):
    """Sends the steps, or raw bytes, and then ends the input."""
    data = steps if isinstance(steps, bytes) else "".join(f"{step}\n" for step in steps).encode()
    done = subprocess.run(
        command or [sanitized_runner()],
        input=data,
        env=lavapipe() | (environment or {}),
        capture_output=True,
        timeout=timeout,
        check=False,
    )
    stderr = done.stderr.decode(errors="replace")
    greeting, *replies = done.stdout.decode("ascii").split("\n")[:-1] or [stderr]
    assert greeting == "vkbench-worker 1"
    return Transcript(replies, stderr, done.returncode)


def every_kind_of_object(memory="device"):
    """Makes ids 1 to 6 and dispatches; the last step reads SUMS."""
    return [
        f"buffer 1 16 {memory}",
        f"buffer 2 16 {memory}",
        "buffer 3 64 staging",
        "image 4 2 2 rgba32ui nearest",
        f"shader 5 {encode(spirv('sum'))}",
        "pipeline 6 5 5:image,0:storage,2:uniform 2 7:1000",
        f"write 3 0 {words(1, 2, 3, 4)}",
        "copy 3 2 16",
        f"write 3 0 {words(*range(16))}",
        "upload 4 3",
        "fill 1 0 16 0",
        "statistics 6",
        "dispatch 6 1 1 1 4,1,2 6,7",
        "dispatch 6 1 2 1 4,1,2 6,7",
        "read 1 0 16",
    ]
