"""`inspect` needs no GPU, and the case file that it prints runs."""

import json

import vkbench
from tests.profile_support import EXAMPLES, glsl
from tests.runner_support.harness import VALIDATION
from tests.test_profile import LAVAPIPE, native, profile  # noqa: F401 - fixtures
from vkbench.measure.bench import open_bench
from vkbench.profiling.case_file import case_source
from vkbench.profiling.execution import run_once
from vkbench.profiling.plan import Shaders, plan_case
from vkbench.profiling.workspace import Workspace

# ruff: noqa: F811

EVERY_KIND = """#extension GL_EXT_buffer_reference : require
layout(local_size_x_id = 3, local_size_y_id = 4) in;
layout(constant_id = 1) const float lambda = 0.5;
layout(binding = 0) uniform isampler2DArray layers;
layout(binding = 1) uniform P { int count; float step; };
layout(set = 1, binding = 0, rgba16f) uniform writeonly image3D volume;
layout(set = 1, binding = 1) buffer Parts { float at[]; } parts[2];
layout(buffer_reference) readonly buffer R { float at; };
layout(push_constant) uniform Push { R pointer; ivec2 size; };
shared float tile[SIZE];
void main() {
    tile[0] = pointer.at + parts[1].at[count] + texelFetch(layers, ivec3(size, 0), 0).x;
    imageStore(volume, ivec3(gl_GlobalInvocationID), vec4(tile[0] * lambda));
}"""


def test_its_case_file_runs(profile, tmp_path):
    found = vkbench.inspect(glsl(tmp_path, EVERY_KIND), defines={"SIZE": 256})
    listing = "\n".join(found.listing())
    for line in (
        "Shared     1 KiB",
        "binding 0 (layers): 2d-array image with sampler, int32, read",
        "set 1, binding 0 (volume): 3d storage image, rgba16f, written",
        "(parts): storage buffer, an array of 2, float32, 4 bytes an element, read",
        "pointer: address at byte 0",
        "lambda: id 1, float32, 0.5",
        "Features   bufferDeviceAddress",
    ):
        assert line in listing
    (tmp_path / "case.py").write_text(found.case_file)
    result = profile(tmp_path / "case.py")
    assert result.params == {"constant_1": 0.5, "local_size_x": 4, "local_size_y": 4}


def test_floats_that_are_changed_in_place_do_not_start_as_zeros():
    assert "fill='random'),  # y" in vkbench.inspect(EXAMPLES / "saxpy.comp").case_file


def test_the_command_needs_no_driver(run_cli, tmp_path, monkeypatch):
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(name, str(tmp_path / "none.json"))
    done = run_cli(
        "inspect", EXAMPLES / "gemm.comp", "-D", "WIDTH=2", "--spec", "DEPTH=16", "--json"
    )
    found = json.loads(done.stdout)
    assert (found["workgroup_size"], found["shared_bytes"]) == ([16, 16, 1], 8192)
    assert [(it["name"], it["stride_bytes"]) for it in found["bindings"]] == [
        (name, 8) for name in "abc"
    ]


def test_the_validation_layer_accepts_every_kind_of_binding(tmp_path, monkeypatch):
    for name, value in VALIDATION.items():
        monkeypatch.setenv(name, value)
    texels = "layout(binding = 2) uniform samplerBuffer texels;\nshared"
    body = EVERY_KIND.replace("shared", texels).replace("* lambda", "* texelFetch(texels, 0).x")
    (tmp_path / "case.py").write_text(
        vkbench.inspect(glsl(tmp_path, body), defines={"SIZE": 4}).case_file
    )
    (launch,) = case_source(tmp_path / "case.py").build({}).launches
    with open_bench(LAVAPIPE) as bench:
        run_once(bench, Workspace(plan_case(vkbench.Case([launch] * 2), Shaders("vulkan1.3"))))
        worker = bench.gpu._workers["native"]
    assert worker.stderr == ""
