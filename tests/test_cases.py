"""Cases on lavapipe: every kind of binding, sequences, expected outputs and case files."""

import json

import numpy as np
import pytest

import vkbench
from tests.profile_support import EXAMPLES, glsl, spirv
from tests.test_profile import floats, kinds, native, profile  # noqa: F401 - fixtures
from vkbench import Buffer, Case, Image, Launch
from vkbench.device.steps import Dispatch
from vkbench.kernels import glsl as compiling
from vkbench.kernels.source import load_shader
from vkbench.model.errors import ProofError
from vkbench.profiling import workspace
from vkbench.profiling.expectation import Tolerance

# ruff: noqa: F811

SCALE = """layout(local_size_x = 64) in;
layout(constant_id = 0) const int MODE = 0;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform P { float factor; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    y[i] = MODE == 1 ? x[i] : x[i] * factor * (MODE == 2 ? 1.000001 : 1.0);
}"""
POINTERS = """#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(buffer_reference) readonly buffer In { float at[]; };
layout(buffer_reference) buffer Out { float at[]; };
layout(push_constant) uniform P { In source; uvec2 target; float add; };
void main() { uint i = gl_WorkGroupID.x; Out(target).at[i] = source.at[i] + add; }"""


def scaling(folder, source, result, factor=2):
    bindings = {"x": source, 1: result}
    return Launch(glsl(folder, SCALE), threads=256, bindings=bindings, push=[factor])


@pytest.mark.parametrize(
    ("sampler", "image", "name", "shape", "place"),
    [
        ("sampler2D", "image2D", "rgba16f", (3, 5, 4), "p.xy"),
        ("sampler3D", "image3D", "r32f", (2, 3, 5), "p"),
        ("isampler2DArray", "iimage2DArray", "rgba8i", (2, 3, 5, 4), "p"),
        ("usampler1D", "uimage1D", "rg32ui", (5, 2), "p.x"),
        ("sampler2D", "image2D", "rgba8", (3, 5, 4), "p.xy"),
    ],
)
def test_images(profile, tmp_path, sampler, image, name, shape, place):
    body = f"""layout(binding = 0) uniform {sampler} source;
    layout(binding = 1, {name}) uniform {image} sum;
    void main() {{
        ivec3 p = ivec3(gl_WorkGroupID);
        imageStore(sum, {place}, imageLoad(sum, {place}) + 2 * texelFetch(source, {place}, 0));
    }}"""
    x = floats(*shape) / 4 if "i" not in name else (floats(*shape) * 40).astype(int)
    grid = [*reversed(shape if name == "r32f" else shape[:-1])]
    total = Image(x, name)
    launch = Launch(glsl(tmp_path, body), grid, bindings={0: Image(x, name), "sum": total})
    result = profile(Case([launch], {total: 3 * x}, atol=0.01))
    assert result.checked and result.outputs[1].shape == shape
    with pytest.raises(ProofError, match=r"binding 1 \(sum\) holds"):
        profile(Case([launch], {total: 2 * x}))


def test_a_separate_sampler_filters_and_wraps_as_its_image_says(profile, tmp_path):
    body = """layout(binding = 0) uniform texture2D t;
    layout(set = 1, binding = 0) uniform sampler s;
    layout(binding = 1) buffer O { float o[2]; };
    void main() {
        o[0] = textureLod(sampler2D(t, s), vec2(0.5), 0).x;
        o[1] = textureLod(sampler2D(t, s), vec2(3), 0).x;
    }"""
    image, out = Image(np.float32([[1, 3]]), filter="linear", wrap="border"), Buffer(8)
    launch = Launch(glsl(tmp_path, body), 1, bindings={0: image, 1: out})
    assert profile(Case([launch], {out: [2, 0]})).checked


def test_texel_buffers_sets_and_arrays(profile, tmp_path):
    body = """layout(set = 2, binding = 1) uniform samplerBuffer texels;
    layout(binding = 0) buffer Parts { float at[]; } parts[2];
    layout(set = 2, binding = 0, r32i) uniform writeonly iimageBuffer sums;
    void main() {
        int i = int(gl_WorkGroupID.x);
        imageStore(sums, i, ivec4(texelFetch(texels, i).w + parts[0].at[i] - parts[1].at[i]));
    }"""
    texels, (a, b) = np.arange(16, dtype="float16").reshape(4, 4), np.float32([[5] * 4, range(4)])
    result = profile(glsl(tmp_path, body), workgroups=4, buffers=[a, b, 16, texels])
    assert result.outputs["2_0"].tolist() == [8, 11, 14, 17]


def test_an_image_by_its_size_holds_random_numbers(profile, tmp_path):
    body = """layout(binding = 0) uniform sampler2D t; layout(binding = 1) buffer O { float o; };
    void main() { o = texelFetch(t, ivec2(7, 2), 0).y; }"""
    given = {"workgroups": 1, "buffers": ["8x3:rgba16f", 4], "outputs": True}
    result = profile(glsl(tmp_path, body), **given)
    assert result.outputs[1][0] == result.random_inputs[0][2, 7, 1] != 0


def test_addresses(profile, tmp_path):
    x, out = floats(8), Buffer(32, name="out")
    launch = Launch(glsl(tmp_path, POINTERS), 8, push=[Buffer(x), out, 1])
    result = profile(Case([launch], {out: x + 1}))
    assert list(result.outputs) == ["out"] and result.push == {"add": 1}
    result = profile(launch.shader, workgroups=8, push={"source": "32", "target": out, "add": 0})
    assert [each.origin for each in result.buffers] == ["random", "zeros"]


def test_packed_blocks_get_finite_scales_of_both_signs(profile, tmp_path):
    body = """#extension GL_EXT_shader_explicit_arithmetic_types : require
    struct Block { float16_t scale; uint8_t quants[16]; };
    layout(binding = 0) buffer B { Block blocks[]; }; layout(binding = 1) buffer O { float o; };
    void main() { o = float(blocks[1].scale) * float(blocks[1].quants[3]); }"""
    result = profile(glsl(tmp_path, body), workgroups=1, buffers=[18_000, 4], outputs=True)
    blocks = result.random_inputs[0].view([("scale", "f2"), ("quants", "u1", 16)])
    assert -0.5 <= blocks["scale"].min() < -0.4 and 0.4 < blocks["scale"].max() <= 0.5
    assert len(np.unique(blocks["quants"][:, 1::2])) == 256
    assert "random-parameters" not in kinds(result)


def test_a_sequence_runs_in_order_and_is_timed_whole_and_one_by_one(profile, tmp_path):
    x, middle, out = floats(256), Buffer(1024), Buffer(1024)
    launches = [scaling(tmp_path, Buffer(x), middle), scaling(tmp_path, middle, out, 3)]
    result = profile(Case(launches, {out: 6 * x}))
    assert list(result.outputs) == [1, "1-2"]
    assert [each.time_ns.value > 0 for each in result.launches] == [True, True]
    with pytest.raises(ProofError):
        profile(Case(launches[::-1], {out: 6 * x}))


def test_an_array_that_was_changed_between_two_calls_is_sent_again(profile):
    x = np.zeros(4096, "float32")
    for value in (0, 5):
        x[1] = value
        result = profile(EXAMPLES / "saxpy.comp", threads=8, buffers=[x, "32:zeros"], push=1)
        assert result.outputs[1][1] == value


def test_cold_reads_a_large_buffer_before_every_sample(profile, native, tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "SHARED_FLUSH_BYTES", 1 << 16)
    sent, run = [], native.gpu.run
    monkeypatch.setattr(
        native.gpu, "run", lambda *a, **named: sent.extend(a[0]) or run(*a, **named)
    )
    result = profile(Case([scaling(tmp_path, Buffer(1024), Buffer(1024))]), cold=True)
    names = [step.kernel.shader for step in sent if isinstance(step, Dispatch)]
    before = [names[at - 1] for at, name in enumerate(names) if name == "test.comp"]
    assert len(before) > 5 and set(before[1:]) == {"profile_compare"}  # the first is not timed
    assert result.cold and "back to back" in result.unavailable["counters"]


@pytest.mark.parametrize(("values", "wrong"), [([1, 0, 2], {1}), ([1, 2, 3], {1}), ([1, 3], {3})])
def test_a_value_with_another_output_cannot_win_a_sweep(profile, tmp_path, values, wrong):
    given = {"threads": 256, "buffers": [1024, 1024], "push": 2, "spec": {"MODE": values}}
    result = profile(glsl(tmp_path, SCALE), **given)
    assert {each.value for each in result.sweep.points if each.excluded} == wrong
    assert result.sweep.best not in wrong and "sweep-outputs-differ" in kinds(result)


PARTIAL = """if (gl_LocalInvocationID.x != 0) return;
    float total = 0.0;
    for (uint k = 0; k < gl_WorkGroupSize.x; k++) total = %s;
    y[gl_WorkGroupID.x] = total;"""


@pytest.mark.parametrize(
    ("body", "wrong"),
    [
        (PARTIAL % "total + x[i + k]", set()),
        (PARTIAL % "max(total, x[i + k])", set()),
        (PARTIAL % "total + x[i + k % 32]", {64}),
        ("if (gl_LocalInvocationID.x == 0) y[gl_WorkGroupID.x] = 1.0;", {16, 64}),
        ("if (gl_LocalInvocationID.x < 32) y[i / 32 + i] = max(0.0, x[i]) * SIZE;", {16, 64}),
        ("y[(i + SIZE) % 256] = x[i]; atomicAdd(next, 1);", set()),  # as a list's order may change
        ("y[(i + SIZE) % 256] = x[i];", {16, 64}),
        ("y[atomicAdd(next, 1)] = x[i] * (SIZE == 16 ? 2 : 1);", {16}),
    ],
)
def test_partial_results_and_appended_lists_may_differ_in_a_sweep(profile, tmp_path, body, wrong):
    head = """layout(local_size_x = 32, local_size_x_id = 0) in;
    #define SIZE gl_WorkGroupSize.x
    layout(binding = 0) readonly buffer X { float x[]; };
    layout(binding = 1) writeonly buffer Y { float y[]; };
    layout(binding = 2) buffer N { uint next; };
    void main() { uint i = gl_GlobalInvocationID.x;"""
    given = {"threads": 256, "buffers": [1024, 2048, "4:zeros"], "spec": {0: [16, 32, 64]}}
    result = profile(glsl(tmp_path, head + body + "}"), **given)
    assert {each.value for each in result.sweep.points if each.excluded} == wrong


def test_an_expect_of_inputs_alone_is_refused(profile, tmp_path):
    source, result = Buffer(x := floats(256)), Buffer(1024)
    with pytest.raises(vkbench.UsageError, match=r"checks nothing; the output is in binding 1"):
        profile(Case(scaling(tmp_path, source, result), {source: x}))


def test_a_compiler_that_crashes_is_named(tmp_path, monkeypatch):
    (compiler := tmp_path / "glslc").write_text("#!/bin/sh\nkill -9 $$\n")
    compiler.chmod(0o755)
    monkeypatch.setattr(compiling, "find_compilers", lambda: [str(compiler)])
    with pytest.raises(vkbench.UsageError, match="glslc crashed"):
        load_shader(glsl(tmp_path, "void main() {}"))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32"])
def test_the_device_and_numpy_agree_on_what_is_wrong(profile, tmp_path, dtype):
    body = "layout(binding = 0) buffer B { uint8_t b[]; }; void main() { b[0] = b[0]; }"
    shader = glsl(tmp_path, "#extension GL_EXT_shader_8bit_storage : require\n" + body)
    wanted = np.arange(300).astype(dtype)

    def check(at, value, **tolerance):
        found = wanted.copy()
        found[at] = value
        buffer = Buffer(found.view("uint8"))
        return profile(Case(Launch(shader, 1, bindings={0: buffer}), {buffer: wanted}, **tolerance))

    assert check(299, 301, atol=2).checked
    with pytest.raises(ProofError, match=r"holds 305(\.0)? at \[299\], not 299"):
        check(299, 305)
    if dtype != "int32":
        with pytest.raises(ProofError, match="holds nan"):
            check(7, np.nan, atol=1e9)


def test_by_default_a_sum_may_cancel_but_a_small_value_among_small_ones_must_hold():
    wanted = np.float32([0, *[10] * 31, *[1e-6] * 32])
    found = wanted + np.float32(1e-5)
    assert np.flatnonzero(Tolerance().exceeded(found, wanted)).tolist() == [*range(32, 64)]
    assert Tolerance(rtol=1e-4).exceeded(found, wanted)[0]


def test_defines_includes_entry_and_subgroup_size(profile, native, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "part.glsl").write_text("uint part() { return N; }\n")
    body = """#extension GL_KHR_shader_subgroup_basic : require
    #include "part.glsl"
    layout(local_size_x = 64) in; layout(binding = 0) buffer O { uvec2 o; };
    void main() {} void other() { o = uvec2(part(), gl_SubgroupSize); }"""
    given = {"defines": {"N": 7}, "includes": [tmp_path / "lib"], "entry": "other"}
    given |= {"workgroups": 1, "buffers": [np.zeros(2, "uint32")]}
    size = native.device.subgroup_size
    result = profile(glsl(tmp_path, body), **given, subgroup_size=size)
    assert result.outputs[0].tolist() == [7, size]
    with pytest.raises(vkbench.UnsupportedError, match="not 1024"):
        profile(glsl(tmp_path, body), **given, subgroup_size=1024)


def test_spirv_may_name_its_entry_point_otherwise(profile, tmp_path):
    source = glsl(tmp_path, "layout(binding = 0) buffer O { int o; }; void main() { o = 3; }")
    module = spirv(source, "-V", "-e", "a_longer_name", "--source-entrypoint", "main")
    assert profile(module, workgroups=1, buffers=[4], outputs=True).outputs[0][0] == 3
    with pytest.raises(vkbench.UsageError, match="the shader has a_longer_name"):
        profile(module, workgroups=1, buffers=[4], entry="main")


def test_the_next_compiler_is_tried_and_an_unknown_extension_is_named(tmp_path, monkeypatch):
    old = tmp_path / "glslc"
    old.write_text("#!/bin/sh\necho x:1: error: extension not supported: A\nexit 1")
    old.chmod(0o755)
    compilers = [str(old), *compiling.find_compilers()]
    monkeypatch.setattr(compiling, "find_compilers", lambda: compilers)
    assert load_shader(EXAMPLES / "saxpy.comp").module.main
    with pytest.raises(vkbench.UsageError, match="'y' : undeclared"):
        load_shader(glsl(tmp_path, "void main() { int x = y; }"))
    compilers.remove(str(old))
    with pytest.raises(vkbench.UsageError, match=r"uses GL_EXT_new, which is unknown to .*newer"):
        load_shader(glsl(tmp_path, "#extension GL_EXT_new : require\nvoid main() {}"))


CASE = """import numpy as np
import vkbench
x = np.arange(256, dtype="float32")
print("chatter")
def case(factor=2):
    out = vkbench.Buffer(np.zeros_like(x))
    launch = vkbench.Launch("test.comp", 4, bindings={0: vkbench.Buffer(x), 1: out}, push=[factor])
    return vkbench.Case([launch], expect={out: 2 * x}, rtol=1e-5)
"""


def test_the_command_runs_a_case_file_and_fails_on_a_wrong_output(run_cli, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    glsl(tmp_path / "elsewhere", SCALE)
    (tmp_path / "elsewhere" / "scale.py").write_text(CASE)
    command = ["profile", "elsewhere/scale.py", "--no-ceilings", "-d", "llvmpipe", "-DUNUSED=1"]
    done = run_cli(*command, "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert (found["params"], found["defines"], found["checked"]) == ({"factor": 2}, ["UNUSED=1"], 1)
    done = run_cli(*command, "--params", "factor=3", cwd=tmp_path)
    assert done.returncode == 1 and "holds 3.0 at [1], not 2.0" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def case(factor=2):", "def case(factor=2)", "line 5: SyntaxError"),
        ("np.zeros_like(x)", "np.zeros_like(y)", "line 6: NameError"),
        ("vkbench.Buffer(x)", "x", "line 7: binding 0 takes a vkbench.Buffer"),
        ("1: out", "2: out", "line 7: the shader has no binding 2; it has binding 0"),
        (", 1: out", "", r"line 7: bindings lacks binding 1 \(y\)"),
        ("[factor]", "[1, 2]", "line 7: push has 2"),
        ('"test.comp"', '"gone.comp"', "line 7: cannot read .*gone.comp"),
        ("vkbench.Buffer(x)", "vkbench.Image(x)", "line 7: .* takes a Buffer, not an Image"),
        ("2 * x}", "x[:9]}", "line 8: expect has 9 of float32 for binding 1"),
        ("rtol=1e-5", "rtol=-1", "line 8: rtol takes"),
        ("return vkbench.Case", "return dict(a=1) or vkbench.Case", "line 5: .* not dict"),
        ("return vkbench.Case", "vkbench.Case", r"case\(factor=2\) returns None"),
        ("def case", "def other", "should define a function `case`"),
    ],
)
def test_a_bad_case_file_gets_its_line_and_the_cause(profile, tmp_path, old, new, message):
    glsl(tmp_path, SCALE)
    (tmp_path / "bad.py").write_text(CASE.replace(old, new))
    with pytest.raises(vkbench.UsageError, match=f"bad.py.*{message}"):
        profile(tmp_path / "bad.py")
