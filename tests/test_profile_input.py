"""Shaders and arguments are checked before any GPU work."""

import random
import struct

import numpy as np
import pytest

import vkbench
from tests.profile_support import EXAMPLES, glsl, plan, plans, spirv
from vkbench.kernels import source
from vkbench.kernels.arguments import named
from vkbench.kernels.source import load_shader, require_fit
from vkbench.kernels.spirv.reflection import parse, reflect
from vkbench.model.device import DeviceInfo, MatrixShape
from vkbench.model.errors import UnsupportedError, UsageError

RICH = """
layout(local_size_x_id = 0, local_size_y = 2) in;
layout(constant_id = 0) const uint WIDTH = 8u;
layout(constant_id = 5) const float GAIN = 0.1;
layout(constant_id = 7) const bool FAST = true;
layout(constant_id = 9) const int PAD = 1;
layout(binding = 4) buffer Counts { uint total; uint counts[]; };
layout(binding = 1) uniform Settings { vec4 scale; mat3 turn; } settings;
layout(binding = 2) buffer Points { vec3 points[]; };
layout(push_constant) uniform Push { int shift; vec2 size; float weights[2]; };
shared float tile[gl_WorkGroupSize.x * (WIDTH + PAD)];
void main() {
    tile[0] = settings.scale.x * GAIN + size.y + weights[1];
    if (FAST) points[shift] = vec3(tile[1]);
    atomicAdd(total, 1u);
}"""
RICH_ARGUMENTS = {"buffers": [64, 64, 64], "push": [-1, 2, 3, 4, 5]}


@pytest.fixture(scope="module")
def saxpy():
    return load_shader(EXAMPLES / "saxpy.comp")


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    return load_shader(glsl(tmp_path_factory.mktemp("rich"), RICH))


@pytest.mark.parametrize("vulkan", ["vulkan1.0", "vulkan1.1", "vulkan1.3"])
def test_reflection_is_the_same_for_each_spirv_version(tmp_path, vulkan):
    shader = spirv(glsl(tmp_path, RICH), "--target-env", vulkan)
    found = plan(shader, **RICH_ARGUMENTS, spec={"WIDTH": 4, "PAD": -1}).launches[0].interface
    assert [(s.binding, s.name, s.kind, s.reads, s.writes) for s in found.slots] == [
        (1, "settings", "uniform", True, False),
        (2, "points", "storage", False, True),
        (4, "Counts", "storage", True, True),
    ]
    assert [(s.fixed_bytes, s.stride_bytes) for s in found.slots] == [(60, 0), (0, 16), (4, 4)]
    assert [(c.label, c.type) for c in found.constants] == [
        ("WIDTH", "uint32"),
        ("GAIN", "float32"),
        ("FAST", "bool"),
        ("PAD", "int32"),
    ]
    assert (found.workgroup_size, found.shared_bytes) == ((4, 2, 1), 4 * 4 * 3)


def test_push_constants_are_packed_by_type_and_offset(rich):
    expected = struct.unpack("<6I", struct.pack("<i4x4f", -1, 2, 3, 4, 5))
    by_name = named(["weights=4", "5", "shift=-1", "size.x=2", "size.y=3e0"], "--push")
    for push in (["-1", "2", "3.0", "4", "0x5"], by_name, np.array([-1, 2, 3, 4, 5])):
        assert plan(rich, buffers=[64] * 3, push=push).launches[0].push == expected


def test_a_list_sweeps_and_threads_become_workgroups(rich):
    spec = named(["local_size_x=8", "16", "5=0.5", "FAST=false"], "--spec")
    made = plans(rich, **RICH_ARGUMENTS, spec=spec, workgroups=None, threads=(100, 3))
    assert made[1].swept == ("WIDTH", 16)
    assert [each.launches[0].grid for each in made] == [(13, 2, 1), (7, 2, 1)]
    assert made[1].launches[0].kernel.constants == (16, 0x3F000000, 0, 1)
    assert made[1].launches[0].kernel.constant_ids == (0, 5, 7, 9)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"buffers": [64]}, r"takes 3: binding 1 \(settings\), binding 2 \(points\)"),
        ({"buffers": [16, 64, 64]}, r"binding 1 \(settings\) needs at least 60 bytes"),
        ({"buffers": [64, 0, 64]}, "over 0 bytes"),
        ({"buffers": [64, "5GiB", 64]}, "under 4 GiB"),
        ({"buffers": [64, "64M", 64]}, "the unit of 64M"),
        ({"buffers": [64, "lots", 64]}, "a size such as"),
        ({"buffers": [64, "gone.npy", 64]}, "cannot read gone.npy"),
        ({"buffers": [64, [1.0], 64]}, "not a list"),
        ({"buffers": [64, np.zeros(16), 64]}, "holds float32, and the array holds float64"),
        ({"buffers": [64, 64, np.zeros(16, np.int64)]}, "holds uint32, and the array holds int64"),
        ({"buffers": [64, np.zeros((4, 3), np.float32), 64]}, "16 bytes apart"),
        ({"push": [1]}, "uses 5 push constants: int32 shift, float32 size.x"),
        ({"push": [1.5, 2, 3, 4, 5]}, "shift has type int32, which cannot hold 1.5"),
        ({"push": [2**31, 2, 3, 4, 5]}, "cannot hold 2147483648"),
        ({"push": [1, "1e39", 3, 4, 5]}, "size.x has type float32"),
        ({"push": {"shift": 1}}, "lacks a value for size.x"),
        ({"push": {"shi": 1}}, "--push names shi"),
        ({"spec": {"TILE": 1}}, r"no specialization constant TILE; it has WIDTH \(id 0\)"),
        ({"spec": {"WIDTH": -1}}, "cannot hold -1"),
        ({"spec": {"FAST": 2}}, "has type bool"),
        ({"spec": {"WIDTH": 0}}, "size cannot be 0"),
        ({"spec": {"WIDTH": 2, "PAD": -2}}, "length of 0 or less"),
        ({"spec": {"WIDTH": 2, 0: 4}}, "twice"),
        ({"spec": {"WIDTH": [1, 2], "PAD": [1, 2]}}, "only one constant"),
        ({"spec": {"WIDTH": range(1, 10**9)}}, "1 to 32 values"),
        ({"workgroups": (1, 2, 3, 4)}, "one to three"),
        ({"workgroups": 0}, "1 or more"),
        ({"threads": 64}, "either --workgroups or --threads"),
    ],
)
def test_a_mismatch_is_named(rich, given, message):
    with pytest.raises(UsageError, match=message):
        plan(rich, **{**RICH_ARGUMENTS, **given})


def test_sizes(saxpy):
    inputs = plan(saxpy, buffers=["1.5 kib:zeros", "2MB"], push=1).inputs
    assert [(each.size_bytes, each.origin) for each in inputs] == [(1536, "zeros"), (2e6, "random")]


def test_arrays_give_the_same_bytes_however_they_were_saved(saxpy, tmp_path):
    clean = np.arange(12, dtype=np.float32).reshape(3, 4)
    np.save(tmp_path / "odd.npy", np.asfortranarray(clean.astype(">f4")))
    strided = np.repeat(clean, 2, axis=1)[:, ::2]
    for given in plan(saxpy, buffers=[tmp_path / "odd.npy", strided], push=1).inputs:
        assert given.content() == clean.tobytes()
        assert np.array_equal(given.as_array(given.content()), clean)


def test_a_pickled_or_cut_npy_file_is_refused(saxpy, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], object))
    np.save(tmp_path / "cut.npy", np.zeros(100, np.float32))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-8])
    (tmp_path / "empty.npy").touch()
    for name in ("objects.npy", "cut.npy", "empty.npy"):
        with pytest.raises(UsageError, match=r"not a whole \.npy file"):
            plan(saxpy, buffers=[tmp_path / name, 64], push=1)


def test_an_image_that_cannot_be_made_is_named(tmp_path):
    body = """layout(binding = 1) uniform samplerCube t; layout(binding = 0) buffer O { float o; };
    void main() { o = textureLod(t, vec3(1), 0).x; }"""
    with pytest.raises(UnsupportedError, match=r"binding 1 \(t\) is a cube"):
        plan(glsl(tmp_path, body), buffers=[4, 4])


def test_capabilities_become_features(tmp_path):
    body = """
    #extension GL_EXT_shader_atomic_float : require
    #extension GL_KHR_shader_subgroup_arithmetic : require
    #extension GL_KHR_shader_subgroup_clustered : require
    layout(binding = 0) buffer B { float f; double d; };
    void main() { atomicAdd(f, subgroupClusteredAdd(subgroupAdd(1.0), 2)); d = d * d + d; }"""
    launch = plan(glsl(tmp_path, body), buffers=[16]).launches[0]
    assert launch.kernel.features == (
        "shaderBufferFloat32AtomicAdd",
        "shaderFloat64",
        "subgroupArithmetic",
        "subgroupBasic",
        "subgroupClustered",
    )
    assert launch.interface.precision == "fp64"


def test_device_limits_are_named(rich):
    for spec, limit in (({"WIDTH": 128}, "Invocations"), ({"PAD": 999}, "SharedMemorySize")):
        interface = plan(rich, **RICH_ARGUMENTS, spec=spec).launches[0].interface
        with pytest.raises(UnsupportedError, match=limit):
            require_fit(interface, DeviceInfo("the least that Vulkan allows"))


def test_a_matrix_shape_that_the_device_lacks_is_named(tmp_path):
    body = """#extension GL_KHR_cooperative_matrix : require
    #extension GL_KHR_memory_scope_semantics : require
    layout(constant_id = 0) const int K = 16; layout(binding = 0) buffer B { float b[]; };
    void main() {
        coopmat<float, gl_ScopeSubgroup, 8, K, gl_MatrixUseA> a;
        coopMatLoad(a, b, 0, K, gl_CooperativeMatrixLayoutRowMajor);
    }"""
    fitting, other = plans(glsl(tmp_path, body), buffers=[4], spec={"K": [16, 8]})
    device = DeviceInfo("a GPU", matrix_shapes=(MatrixShape(8, 8, 16, *["f32"] * 4),))
    require_fit(fitting.launches[0].interface, device)
    with pytest.raises(UnsupportedError, match=r"8 x 8 fits none .* 8 x 8 x 16"):
        require_fit(other.launches[0].interface, device)


def test_compile_errors_come_with_their_lines(tmp_path):
    (tmp_path / "part.glsl").write_text("// fine\nfloat f() { return missing; }\n")
    body = '#include "part.glsl"\nvoid main() {}'  # as for glslc, without the extension
    with pytest.raises(UsageError, match=r"part.glsl:2: 'missing' .* in `float f\(\) \{ return"):
        load_shader(glsl(tmp_path, body))
    with pytest.raises(UsageError, match=r"test.comp:3: 'y' : undeclared .* in `int x = y;`"):
        load_shader(glsl(tmp_path, "void main() {\n  int x = y;\n}"))


def test_glsl_as_an_editor_on_windows_saves_it(saxpy, tmp_path):
    text = (EXAMPLES / "saxpy.comp").read_text().replace("\n", "\r\n") + "// größe"
    (tmp_path / "-my shader.txt").write_bytes(text.encode("utf-8-sig"))
    assert load_shader(tmp_path / "-my shader.txt").module.code == saxpy.module.code


def test_without_a_compiler_spirv_still_loads(saxpy, monkeypatch):
    monkeypatch.setattr(source, "find_tool", lambda _name: None)
    monkeypatch.setattr("vkbench.kernels.glsl.find_compilers", list)
    with pytest.raises(UsageError, match="needs glslangValidator"):
        load_shader(EXAMPLES / "saxpy.comp")
    swapped = np.frombuffer(saxpy.module.code, "<u4").byteswap().tobytes()
    assert load_shader(swapped).module.code == saxpy.module.code


def test_spirv_cut_anywhere_is_refused(saxpy):
    for length in range(0, len(saxpy.module.code), 2):
        with pytest.raises(UsageError, match="SPIR-V"):
            parse(saxpy.module.code[:length])


def test_damaged_spirv_never_gives_a_traceback(rich):
    words, chance, refused = np.frombuffer(rich.module.code, np.uint32), random.Random(1), 0
    for _ in range(1500):
        broken = words.copy()
        broken[chance.randrange(len(words))] = chance.choice([0, 2**32 - 1, chance.randrange(99)])
        try:
            reflect(parse(broken.tobytes()), {})
        except UsageError:
            refused += 1
    assert refused > 300


def test_the_validator_catches_what_reflection_does_not(saxpy):
    words = np.frombuffer(saxpy.module.code, np.uint32).copy()
    words[np.flatnonzero(words == (5 << 16 | 133))[0] + 3] = 1  # a multiply of no value
    with pytest.raises(UsageError, match="damaged: spirv-val says"):
        load_shader(words.tobytes())


def test_an_input_is_not_replaced_by_an_output(tmp_path):
    np.save(tmp_path / "output_1.npy", np.ones(4, np.float32))
    buffers = [16, tmp_path / "output_1.npy"]
    with pytest.raises(UsageError, match="would replace the input"):
        vkbench.profile(
            EXAMPLES / "saxpy.comp", workgroups=1, buffers=buffers, push=1, out=tmp_path
        )
