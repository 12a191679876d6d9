"""lavapipe cuts long loops short, and a profile must not time what is left of them."""

import numpy as np
import pytest

import vkbench
from tests.profile_support import EXAMPLES, glsl, spirv
from tests.test_profile import kinds, native, profile  # noqa: F401 - fixtures
from vkbench.kernels.source import load_shader
from vkbench.kernels.spirv.last_loop import with_last_loop
from vkbench.model.errors import ProofError
from vkbench.profiling import launch

# ruff: noqa: F811

# Only the last thread loops for long, no one loop reaches the cap, and main returns early.
NESTED = """
layout(local_size_x = 32) in;
layout(constant_id = 0) const int OUTER = 3;
layout(binding = 2) buffer Data { float data[]; };
void main() {
    int i = int(gl_GlobalInvocationID.x), inner = i == 63 ? 1000 : 1;
    float sum = 0;
    for (int a = 0; a < OUTER; a++) for (int b = 0; b < inner; b++) sum += data[i];
    data[i] = sum;
    if (sum > 0) return;
    data[i] = -1;
}
"""


def test_a_sweep_leaves_out_the_values_that_pass_the_cap(profile, tmp_path):
    given = {"workgroups": 2, "buffers": [np.ones(64, "float32")], "spec": {"OUTER": [60, 70]}}
    result = profile(glsl(tmp_path, NESTED), **given)
    whole, cut = result.sweep.points
    assert (whole.excluded, result.outputs[2][-1]) == (None, 60_000)
    assert "cut the shader's loops short" in cut.excluded
    assert cut.time_ns is None


@pytest.mark.parametrize("engine", ["native", "kompute"])
def test_truncated_work_gets_no_rate(engine):
    if engine == "kompute":
        pytest.importorskip("kp")
    target = vkbench.Target(device="llvmpipe", engine=engine, max_dispatch_ms=5000)
    given = {"workgroups": 1, "buffers": [32, 32], "push": [6_553_500, 0.5, 1], "flops": 1e10}
    with pytest.raises(ProofError, match="65,535 turns"):
        vkbench.profile(EXAMPLES / "fma_loop.comp", **given, ceilings=False, target=target)


@pytest.mark.parametrize("options", ["vulkan1.0", "vulkan1.1 -g", "vulkan1.2", "vulkan1.3"])
def test_the_added_loop_is_valid_in_every_version(tmp_path, options):
    shader = load_shader(spirv(glsl(tmp_path, NESTED), "-V", "--target-env", *options.split()))
    changed = load_shader(with_last_loop(shader.module, 0)).module  # runs spirv-val
    assert len(changed.variables) == len(shader.module.variables) + 1


def test_a_shader_with_no_binding_to_spare_is_said_to_be_unchecked(profile, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "MAX_BINDINGS", 16)
    blocks = "".join(f"layout(binding = {n}) buffer B{n} {{ uint b{n}; }};\n" for n in range(16))
    body = "void main() { for (uint i = 0; i < b1; i++) b0 += i; }"
    result = profile(glsl(tmp_path, blocks + body), workgroups=1, buffers=[4] * 16)
    assert "loops-unchecked" in kinds(result)
