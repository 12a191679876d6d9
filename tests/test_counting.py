"""Counts on lavapipe, of shaders whose answers are known."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

import vkbench
from tests.counting_support import Maze, count, geometry, recorded, require_valid, workspace_of
from tests.profile_support import EXAMPLES, glsl, spirv
from vkbench.kernels.glsl import find_tool
from vkbench.kernels.source import load_shader
from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.module import Module
from vkbench.model.errors import ProofError, UnsupportedError
from vkbench.profiling import execution
from vkbench.profiling.counting import recording
from vkbench.profiling.counting.counted import Geometry
from vkbench.profiling.counting.instrument import HEADER, REPLICAS, _Writer, instrument
from vkbench.profiling.counting.program import Program
from vkbench.profiling.counting.tally import tally

HEAD = """#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer X { float x[]; };
#define ID gl_GlobalInvocationID.x
"""
FIRST_LINE = 6  # of what follows HEAD
TRIANGLE = """void main() {
    if (ID >= 50u) return;
    float sum = 0.0;
    for (uint i = 0u; i < ID; i++)
        sum += x[64u + i];
    x[ID] = sum;
}"""
TRIANGLE_TURNS = 49 * 50 // 2


@pytest.fixture
def counted(bench, tmp_path):
    def run(body, workgroups=2, **given):
        return count(bench, glsl(tmp_path, HEAD + body), ["64KiB"], workgroups, **given)

    return run


def executions(found, first=FIRST_LINE):
    return {each.line - first: each.executions for each in found.lines}


def time_for(parts, bench, monkeypatch):
    monkeypatch.setattr(recording, "SLOWDOWN_PER_COUNTER", 0)
    return (parts - 0.5) * bench.max_dispatch_ms * 1e6 / recording.SLOWDOWN


def test_saxpy(bench):
    found = count(bench, EXAMPLES / "saxpy.comp", [4000, 4000], 4, push=[2.0])
    assert found.flops == {"fp16": 0, "fp32": 2000, "fp64": 0}
    assert (found.load_bytes, found.store_bytes) == (8000, 4000)
    assert [(each.file, each.line, each.executions) for each in found.lines] == [
        ("saxpy.comp", 9, 1024),
        ("saxpy.comp", 10, 1024),
    ]
    assert found.lines[1].text.startswith("if (")


@pytest.mark.parametrize("target_env", ["vulkan1.0", "vulkan1.3"])
def test_an_early_exit_and_a_loop_of_each_threads_own_length(counted, target_env):
    found = counted(TRIANGLE, target_env=target_env)
    turns = TRIANGLE_TURNS
    assert executions(found) == {1: 64, 2: 50, 3: turns + 50, 4: turns, 5: 50}
    assert (found.flops["fp32"], found.load_bytes, found.store_bytes) == (turns, 4 * turns, 200)
    assert found.lines[3].text == "sum += x[64u + i];"


@pytest.mark.parametrize("options", [["-g"], ["-gVS"], []])
@pytest.mark.parametrize("optimized", [False, True])
def test_spirv_from_other_builds(bench, tmp_path, options, optimized):
    built = spirv(glsl(tmp_path, HEAD + TRIANGLE), "-V", *options)
    if optimized:
        subprocess.run([find_tool("spirv-opt"), "-O", built, "-o", built], check=True)
    found = count(bench, built, ["1KiB"], 2)
    assert (found.flops["fp32"], found.load_bytes) == (TRIANGLE_TURNS, 4 * TRIANGLE_TURNS)
    adding = [(each.line, each.executions, each.text) for each in found.lines if each.flops]
    assert adding == [(FIRST_LINE + 4, TRIANGLE_TURNS, "sum += x[64u + i];")] * bool(options)
    assert bool(found.notes) != bool(options)


def test_lines_that_a_directive_renumbers_get_no_other_lines_text(counted):
    (line,) = counted("#line 2\nvoid main() { x[ID] += 1.0; }").lines
    assert (line.line, line.executions, line.text) == (2, 64, "")


def test_calls_and_includes(counted, tmp_path):
    (tmp_path / "twice.glsl").write_text("float twice(float v) {\n  return v + v;\n}\n")
    found = counted("""#include "twice.glsl"
    float unused(float v) { return v * v; }
    float eight(float v) { if (ID % 4u == 0u) return v; return twice(twice(twice(v))); }
    void main() { for (int i = 0; i < 5; i++) x[ID] = eight(x[ID]) - twice(1.0 + ID); }""")
    calls = 5 * (48 * 3 + 64)
    assert found.flops["fp32"] == calls + 2 * 5 * 64
    (included,) = (each for each in found.lines if each.file == "twice.glsl" and each.flops)
    assert (included.line, included.executions, included.text) == (2, calls, "return v + v;")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("fma(v, v, v).x", {"fp32": 8}),
        ("(v * s - v).y", {"fp32": 8}),
        ("dot(v.xyz, v.yzw)", {"fp32": 5}),
        ("(mat4(v, v, v, v) * v).x", {"fp32": 28}),
        ("(v.xyz * mat2x3(v.xyz, v.yzw)).x", {"fp32": 10}),
        ("(mat2x3(v.xyz, v.yzw) * mat4x2(v, v))[3][2]", {"fp32": 36}),
        ("(outerProduct(v.xy, v.xyz) * s)[1][1]", {"fp32": 12}),
        ("float((f16vec2(v.xy) * f16vec2(v.zw)).x)", {"fp16": 2, "other_float_ops": 5}),
        ("float(double(s) + 1.5)", {"fp64": 1, "other_float_ops": 2}),
        ("inversesqrt(v).x / sin(s)", {"special_ops": 6}),
        ("normalize(v.xyz).x", {"fp32": 8, "special_ops": 1}),
        ("clamp(v, 0.0, s).x", {"other_float_ops": 8}),
        ("uintBitsToFloat((uvec2(ID) * 3u ^ 5u).x / ID)", {"integer_ops": 5}),
    ],
)
def test_operations_by_type(counted, expression, expected):
    found = counted(f"void main() {{ float s = x[ID]; vec4 v = vec4(s); x[ID] = {expression}; }}")
    kinds = ("integer_ops", "special_ops", "other_float_ops", "matrix_ops")
    every = {**found.flops, **{name: getattr(found, name) for name in kinds}}
    assert {name: total / 64 for name, total in every.items() if total} == expected


def test_each_kind_of_memory(bench, tmp_path):
    body = """layout(local_size_x = 4, local_size_y = 4) in;
    layout(binding = 0) buffer B { uint total; vec4 wide[]; };
    layout(binding = 1) uniform U { vec2 scale; };
    layout(binding = 2, rgba8) uniform image2D picture;
    shared vec2 tile[16];
    shared uint tally;
    void main() {
        uint i = gl_LocalInvocationIndex;
        tile[i] = wide[i].xy * scale;
        atomicAdd(tally, 1u);
        barrier();
        if (i < 3u) atomicMax(total, tally);
        imageStore(picture, ivec2(i, 0), imageLoad(picture, ivec2(i, 1)) + tile[15u - i].x);
    }"""
    buffers = ["1KiB", 16, vkbench.Image((2, 16, 4), "rgba8")]
    found, threads = count(bench, glsl(tmp_path, body), buffers, (3, 2, 2)), 16 * 12
    assert {name: tuple(each.values()) for name, each in found.memory.items()} == {
        "buffer": (16 * threads, 0, 3 * 12),
        "shared": (4 * threads + 4 * 3 * 12, 8 * threads, threads),
        "uniform": (8 * threads, 0, 0),
        "image": (16 * threads, 16 * threads, 0),
    }
    assert (found.atomics, found.barriers) == (threads + 3 * 12, threads)


def test_buffer_references(bench, tmp_path):
    body = """#extension GL_EXT_buffer_reference : require
    layout(local_size_x = 32) in;
    layout(buffer_reference) buffer Floats { float at[]; };
    layout(push_constant) uniform P { Floats x; };
    void main() { uint i = gl_GlobalInvocationID.x; x.at[i] = x.at[1024u + 32u * i]; }"""
    found = count(bench, glsl(tmp_path, body), [], push=[vkbench.Buffer("16KiB")])
    assert (found.load_bytes, found.store_bytes) == (128, 128)
    assert found.accesses[0].pattern.segments == bench.device.subgroup_size


def test_cooperative_matrices_count_once_for_a_subgroup():
    """lavapipe 22 cannot run them, so the copy is only made, and each block said to run once."""
    shader = load_shader(EXAMPLES.parent / "benchmarks" / "limits" / "products.comp")
    copy = instrument(Program(shader.module, {}), 2)
    require_valid(copy.code)
    rows = np.zeros((1, 128, copy.row_words), np.uint32)
    once = recording.Recording(copy, dict.fromkeys(copy.blocks, (32, 1)), rows, 32, 1.0, {})
    found = tally([once], Geometry())
    assert (found.matrix_ops, sum(found.flops.values())) == (2 * 16**3, 0)
    assert (found.load_bytes, found.store_bytes) == (2 * 16 * 16 * 2, 16 * 16 * 4)


@pytest.mark.parametrize("seed", range(2))
def test_lanes_and_warps_are_those_that_a_maze_counts_of_itself(bench, tmp_path, monkeypatch, seed):
    monkeypatch.setattr("vkbench.profiling.counting.instrument.MAX_SAMPLED", 2)  # compiles sooner
    maze, path = Maze(seed), tmp_path / "maze.comp"
    path.write_text(maze.text)
    workspace = workspace_of(path, [np.zeros(2 * len(maze.marks), "uint32")], 6)
    (seen,) = execution.read_back(bench, workspace)[1].values()
    lines = {it.line: it for it in tally([recorded(bench, workspace)], geometry(bench)).lines}
    for line, (lanes, warps) in zip(maze.marks, seen.reshape(-1, 2), strict=True):
        if lanes:
            assert lines[line].executions == lanes
            share = lanes / warps / bench.device.subgroup_size
            assert lines[line].active_lane_share == pytest.approx(share)
        else:
            assert line not in lines or not lines[line].executions
    assert seen.any()


@pytest.mark.parametrize(
    ("body", "kind", "line"),
    [
        ("\nif (ID % 2u == 1u) return;\nLONG", "branch", 1),
        ("\n\nif (ID % 2u == 0u) {\nLONG\n} else {\nLONG\n}", "branch", 2),
        ("\nfor (uint k = 0u; k < ID % 2u; k++) {\nLONG\n}", "loop", 1),
    ],
)
def test_the_branch_that_loses_half_of_the_lanes_is_named(counted, body, kind, line):
    long = "for (int i = 0; i < 200; i++) x[ID] *= 0.5;"
    found = counted(f"void main() {{{body.replace('LONG', long)}}}")
    assert found.active_lane_share == pytest.approx(0.5, abs=0.01)
    worst = found.branches[0]
    assert (worst.kind, worst.line - FIRST_LINE) == (kind, line)
    assert sum(each.idle_share for each in found.branches) == pytest.approx(
        1 - found.active_lane_share
    )


def test_a_workgroup_that_fills_half_a_warp(bench, tmp_path):
    half = bench.device.subgroup_size // 2
    found = count(bench, EXAMPLES / "saxpy.comp", [400, 400], 3, push=[2.0], spec={0: half})
    assert found.active_lane_share == 0.5
    assert [(each.kind, each.idle_share) for each in found.branches] == [("workgroup", 0.5)]


def test_segments_and_bank_conflicts(bench, counted):
    width = bench.device.subgroup_size
    found = counted(f"""shared float tile[2048];
    void main() {{
        uint lane = gl_LocalInvocationID.x;
        tile[lane] = x[ID];
        tile[lane * 2u] += x[ID * 2u];
        tile[lane * {width}u] = x[ID * 64u];
        tile[lane * {width + 1}u] = x[7];
        if (lane % 2u == 0u) tile[lane * {width}u] = x[ID * 64u + 1u];
        x[ID + 1u] = tile[3];
    }}""")
    taken = {
        memory: [each.pattern.segments for each in found.accesses if each.memory == memory]
        for memory in ("buffer", "shared")
    }
    assert taken["buffer"] == [4, 8, width, 1, width / 2, 5]
    assert taken["shared"] == [1, 2, 2, width, 1, width / 2, 1]


def test_every_turn_of_a_loop_is_sampled_alike(bench, counted):
    """The first turn is a broadcast, and the other three are scattered."""
    body = """void main() {
        float sum = 0.0;
        for (uint i = 0u; i < 4u; i++) sum += x[(ID % 32u) * 64u * min(i, 1u) + 2048u * i];
        x[8192u + ID] = sum;
    }"""
    pattern = counted(body, workgroups=200).accesses[0].pattern
    assert pattern.segments == pytest.approx((1 + 3 * bench.device.subgroup_size) / 4, rel=0.08)


def test_what_a_compiler_can_remove_is_not_needed(counted):
    found = counted("""void main() {
        float s = x[ID], sum = 0.0;
        for (uint turn = 0u; turn < uint(x.length()) / 2048u; turn++) {
            float unused = sin(sum);
            sum = sum * exp(s) + sqrt(sum) + sqrt(sum) + s / 3.0;
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sum += cos(float(i + j)) * x[4096 + 4 * turn + j];
        }
        x[ID] = sum;
    }""")
    assert found.special_ops == 64 * 8 * (5 + 16)
    kinds = ("sin", "exp", "rsqrt", "div")
    needed = {kind: it.lanes for kind in kinds if (it := found.needed.get(f"fp32 {kind}"))}
    assert needed == {"exp": 64, "rsqrt": 64 * 8}
    assert not {"int32 add", "int32 mul"} & found.needed.keys()
    inner = found.accesses[1]
    assert inner.needed_warps == inner.warps / 4


def test_only_an_addition_of_a_product_may_be_fused(counted):
    found = counted("""float twice(float v) { return -(2.0 * v); }
    void main() {
        vec2 apart = vec2(x[ID], x[ID + 64u]) - x[0], held[1] = vec2[](apart * apart);
        x[ID] = twice(held[0].y + x[1]) + x[2] + x[3];
    }""")
    needed = {name: each.lanes / 64 for name, each in found.needed.items() if "fp32" in name}
    assert needed == {"fp32 mul": 3, "fp32 add": 2, "fp32 lone_add": 3}


def test_on_a_gpu_only_loops_that_index_registers_stay_unrolled(bench, monkeypatch):
    workspace = workspace_of(EXAMPLES / "matmul_tiled.comp", ["4KiB"] * 3, push=[32], spec={0: 2})
    monkeypatch.setattr(bench.gpu, "info", replace(bench.device, kind="discrete"))
    made = recorded(bench, workspace)
    rolled = [each.statements[-2].place.line for each in made.copy.program.needlessly_unrolled]
    assert rolled == [21, 26]
    assert [words[2] for words in Module(made.copy.code).find(Op.LOOP_MERGE)].count(1) == 6
    assert tally([made], geometry(bench)).flops["fp32"] == 2 * 32**3


@pytest.mark.parametrize("parts", [1, 3])
def test_the_copy_writes_what_the_shader_does(bench, monkeypatch, parts):
    shader = EXAMPLES / "matmul_tiled.comp"
    workspace = workspace_of(shader, ["4KiB"] * 3, 4, push=[32], spec={"BLOCK": 1})
    (expected,) = execution.read_back(bench, workspace)[1].values()
    monkeypatch.setattr(recording, "BUDGET_NS", float("inf"))
    found = tally(
        [recorded(bench, workspace, time_for(parts, bench, monkeypatch))], geometry(bench)
    )
    assert execution.read_bytes(bench, workspace, workspace.written, []) == [expected.tobytes()]
    assert expected.any()
    assert (found.flops["fp32"], found.workgroup_share) == (2 * 32**3, 1)


def test_a_long_dispatch_is_scaled_up_from_some_workgroups(bench, monkeypatch):
    monkeypatch.setattr(recording, "BUDGET_NS", 0)
    workspace = workspace_of(EXAMPLES / "saxpy.comp", ["64KiB"] * 2, 64, push=[2.0])
    time_ns = time_for(9, bench, monkeypatch)
    found = tally([recorded(bench, workspace, time_ns)], geometry(bench))
    assert (found.workgroup_share, found.flops["fp32"]) == (15 / 64, 2 * 64 * 256)
    assert "23.4% of the workgroups" in found.notes[0]


def test_workgroups_that_may_wait_for_each_other_are_never_split(bench, tmp_path):
    body = """layout(local_size_x = 32) in;
    layout(binding = 0) buffer B { uint turn; };
    void main() { while (atomicAdd(turn, 1u) < 9u) {} }"""
    workspace = workspace_of(glsl(tmp_path, body), ["4:zeros"], 4)
    assert tally([recorded(bench, workspace)], geometry(bench)).atomics == 9 + 4 * 32
    with pytest.raises(UnsupportedError, match="may wait for each other"):
        recorded(bench, workspace, bench.max_dispatch_ms * 1e6)


def test_totals_carry_past_32_bits(bench, tmp_path, monkeypatch):
    """Every low word of a block's lanes starts 3 short of wrapping."""
    workspace = workspace_of(glsl(tmp_path, HEAD + TRIANGLE), ["1KiB"], 2)
    plain = recorded(bench, workspace)
    start = np.zeros((REPLICAS, plain.copy.counters, 2), "<u4")
    start[:, :-2:2, 0] = 2**32 - 3
    write = recording.Write
    monkeypatch.setattr(recording, "Write", lambda to, header: write(to, header + start.tobytes()))
    offset = REPLICAS * (2**32 - 3)
    assert len(HEADER) + start.size == plain.copy.rows_at
    assert [*recorded(bench, workspace).totals.values()] == [
        (lanes + offset, warps) for lanes, warps in plain.totals.values()
    ]


def test_an_invocation_near_its_own_counters_end_is_refused(bench, tmp_path, monkeypatch):
    """Its counters start 10 short of 2^31."""
    writer = _Writer
    privates = writer._privates
    monkeypatch.setattr(
        writer,
        "_privates",
        lambda self, n, first=0: privates(self, n, 2**31 - 10 if n == 2 else first),
    )
    workspace = workspace_of(glsl(tmp_path, HEAD + TRIANGLE), ["1KiB"], 2)
    with pytest.raises(ProofError, match=r"2\^31 times"):
        recorded(bench, workspace)


def test_a_device_without_ballots_gives_counts_and_no_patterns(bench, tmp_path, monkeypatch):
    features = tuple(each for each in bench.device.features if each != "subgroupBallot")
    monkeypatch.setattr(bench.gpu, "info", replace(bench.device, features=features))
    found = count(bench, glsl(tmp_path, HEAD + TRIANGLE), ["1KiB"], 2)
    assert found.load_bytes == 4 * TRIANGLE_TURNS
    assert [each.pattern for each in found.accesses] == [None, None]
