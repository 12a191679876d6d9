"""The runner against loaders and drivers that are missing, old, faulty or unlike lavapipe."""

import re
import signal

import pytest

from tests.runner_support.harness import (
    SUMS,
    VALIDATION,
    encode,
    every_kind_of_object,
    fake_loader,
    spirv,
    talk,
)
from vkbench.model.device import DeviceInfo, MatrixShape


def test_a_missing_loader_is_named(tmp_path):
    (tmp_path / "libvulkan.so.1").touch()
    (reply,) = talk(["devices"], {"LD_LIBRARY_PATH": str(tmp_path)}).replies
    assert reply.startswith("error loader no Vulkan loader")


def test_no_driver_gives_an_empty_list(tmp_path):
    replies = talk(["devices", "open 0"], {"VK_ICD_FILENAMES": str(tmp_path / "none.json")}).replies
    assert replies == ["ok []", "error usage there is no device 0 among 0"]


def test_a_vulkan_1_0_loader_is_named():
    (reply,) = talk(["devices"], fake_loader("loader-1.0")).replies
    assert re.match(r"error loader .*Vulkan 1\.0", reply)


def test_a_vulkan_1_0_device_is_listed_but_not_opened():
    result = talk(["devices", "open 0"], fake_loader("device-1.0"))
    assert result.answer(0)[0]["api_version"] == "1.0.0"
    assert re.match(r"error unsupported .*Vulkan 1\.0", result.replies[1])


def test_what_a_driver_prints_stays_out_of_the_protocol():
    result = talk(["open 0"], fake_loader("plain"))
    assert (result.replies, result.stderr) == (["ok"], "a driver's chatter\n")


def test_a_queue_without_timestamps_still_has_host_time():
    result = talk(["open 0", *every_kind_of_object()], fake_loader("no-timestamps"))
    start, end, host_ns = result.answer(-2)
    assert (start, end, result.words(-1)) == (0, 0, SUMS)
    assert host_ns > 0


def test_a_discrete_gpu_is_described():
    info = DeviceInfo.from_json(talk(["devices"], fake_loader("discrete")).answer(0)[0])
    assert (info.kind, info.name) == ("discrete", 'GPU\u2122 "x\\y"\n\U0001f600\ufffd')
    assert (info.heap_bytes, info.heap_free_bytes) == (80 << 30, 60 << 30)
    assert {"cooperativeMatrix", "pipelineExecutableInfo"} <= set(info.features)
    assert info.matrix_shapes == (
        MatrixShape(16, 8, 32, "f16", "f16", "f32", "f32"),
        MatrixShape(16, 16, 16, "bf16", "bf16", "f32", "f32"),
        MatrixShape(16, 16, 32, "s8", "s8", "s32", "s32"),
    )


def test_a_discrete_gpu_is_opened_with_its_extensions_and_the_right_memory():
    kinds = ["device", "private", "host", "staging"]
    steps = [f"buffer {number} 4 {kind}" for number, kind in enumerate(kinds, start=1)]
    result = talk(["open 0", *steps], fake_loader("discrete"))
    assert result.replies == ["ok"] * 5
    assert re.findall(r"memory type (\d)", result.stderr) == ["3", "3", "1", "5"]
    assert "matrices 1 robust 0" in result.stderr
    for name in ("cooperative_matrix", "pipeline_executable_properties", "portability_subset"):
        assert f"extension VK_KHR_{name}\n" in result.stderr


def test_device_memory_comes_from_the_real_heap_and_not_a_window_before_it():
    steps = ["devices", "open 0", f"buffer 1 {300 << 20} private"]
    result = talk(steps, fake_loader("window"))
    info = DeviceInfo.from_json(result.answer(0)[0])
    assert info.heap_bytes > info.first_heap_bytes == 256 << 20
    assert result.replies[1:] == ["ok"] * 2
    assert re.findall(r"memory type (\d)", result.stderr) == ["1"]


def test_statistics_keep_their_types_and_drop_what_is_not_a_number():
    steps = ["open 0", f"shader 1 {encode(spirv('empty'))}", "pipeline 2 1 - 0 -", "statistics 2"]
    statistics = talk(steps, fake_loader("discrete")).answer(-1)
    values = {each["name"]: each["value"] for each in statistics}
    assert values == {"Spills": 1, "Slack": -3, "Register Count": 1 << 40, "Occupancy": 0.25}
    assert statistics[2]["description"] == 'Per "thread"'


_FALLIBLE = """
    CreateDevice CreateCommandPool AllocateCommandBuffers CreateFence CreateQueryPool CreateBuffer
    AllocateMemory BindBufferMemory MapMemory CreateImage BindImageMemory CreateImageView
    CreateSampler CreateShaderModule CreateDescriptorSetLayout CreatePipelineLayout
    CreateDescriptorPool AllocateDescriptorSets CreateComputePipelines ResetCommandPool
    BeginCommandBuffer ResetFences QueueSubmit GetQueryPoolResults
"""


@pytest.mark.parametrize("function", _FALLIBLE.split())
def test_a_call_that_runs_out_of_memory_is_reported_and_leaves_nothing_behind(function):
    steps = ["open 0", *every_kind_of_object(), "end"]
    result = talk(steps, fake_loader(f"vk{function}") | VALIDATION)
    (error,) = (reply for reply in result.replies if reply.startswith("error"))
    # A compiler that runs out of memory has refused one shader, and smaller buffers would not help.
    cause = "refused .* the shader" if "Pipelines" in function else "memory could not .*"
    assert re.fullmatch(f"error {cause}: VK_ERROR_OUT_OF_DEVICE_MEMORY", error)
    assert (result.status, result.stderr, result.replies[-1]) == (0, "a driver's chatter\n", "ok")


def test_a_lost_device_stays_lost():
    steps = ["open 0", "buffer 1 4 device", "fill 1 0 4 0", "end", "buffer 2 4 device"]
    result = talk(steps, fake_loader("lost"))
    assert [reply[:10] for reply in result.replies[2:]] == ["error lost", "ok", "error lost"]


def test_the_runner_ends_itself_when_a_step_passes_the_deadline():
    steps = ["open 0", "buffer 1 4 device", "deadline 1", "fill 1 0 4 0"]
    result = talk(steps, fake_loader("hang"))
    assert (result.replies, result.status) == (["ok"] * 3, -signal.SIGALRM)
