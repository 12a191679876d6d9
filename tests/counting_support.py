"""Counts shaders on lavapipe without timing them, and writes shaders that count themselves."""

import random
import subprocess

import vkbench
from vkbench.kernels.glsl import find_tool
from vkbench.profiling.counting.counted import Geometry
from vkbench.profiling.counting.recording import record
from vkbench.profiling.counting.tally import tally
from vkbench.profiling.plan import Shaders, plan_case
from vkbench.profiling.workspace import Workspace


def geometry(bench):
    """A warp's floats fill a line of four sectors, and the banks, as on a GPU."""
    width = bench.device.subgroup_size
    return Geometry(width, 4 * width, width, assumed=())


def workspace_of(shader, buffers, workgroups=1, target_env="vulkan1.1", **given):
    bindings = {
        at: each if isinstance(each, vkbench.Buffer) else vkbench.Buffer(each)
        for at, each in enumerate(buffers)
    }
    launch = vkbench.Launch(shader, workgroups, bindings=bindings, **given)
    return Workspace(plan_case(vkbench.Case([launch]), Shaders(target_env)))


def recorded(bench, workspace, time_ns=1.0):
    """Every copy is held to spirv-val on the way."""
    recording = record(bench, workspace, 0, time_ns)
    require_valid(recording.copy.code)
    return recording


def require_valid(code):
    command = [find_tool("spirv-val"), "--target-env", "vulkan1.3", "--scalar-block-layout", "-"]
    done = subprocess.run(command, input=code, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr + done.stdout


def count(bench, shader, buffers, workgroups=1, **given):
    workspace = workspace_of(shader, buffers, workgroups, **given)
    return tally([recorded(bench, workspace)], geometry(bench))


class Maze:
    """Random control flow. Each marked line adds its own lanes and warps to the buffer."""

    def __init__(self, seed):
        self._random, self._names = random.Random(seed), iter(range(1000))
        self.marks = []  # their lines
        self._lines = [
            "#version 450",
            "#extension GL_KHR_shader_subgroup_basic : require",
            "layout(local_size_x = 20) in;",
            "layout(binding = 0) buffer B { uint seen[]; };",
            "uint global;",
        ]
        for start in ("void helper(uint same, inout uint v) {", "void main() {"):
            self._is_main = "main" in start
            self._lines.append(start)
            if self._is_main:
                self._lines.append("uint same = gl_WorkGroupID.x, v = same; global = 1u;")
            self._body(3, in_loop=False)
            self._lines.append("}")
        self.text = "\n".join(self._lines)

    def _value(self):
        return self._random.choice(["same", "same", "v", "v", "global", "gl_LocalInvocationID.x"])

    def _test(self):
        return f"({self._value()} + {self._random.randrange(3)}u) % 3u == 0u"

    def _mark(self):
        at = 2 * len(self.marks)
        self._lines.append(
            f"atomicAdd(seen[{at}], 1u); atomicAdd(seen[{at + 1}], uint(subgroupElect()));"
        )
        self.marks.append(len(self._lines))

    def _body(self, depth, in_loop):
        self._mark()
        for _ in range(self._random.randint(1, 2) if depth else 0):
            self._construct(depth - 1, in_loop)
            self._mark()
        self._lines.append(f"{self._random.choice(['v', 'v', 'global'])} += {self._value()};")

    def _construct(self, depth, in_loop):
        name, turns = f"i{next(self._names)}", self._random.choice(["2u", f"{self._value()} % 3u"])
        leave = self._random.choice(["return", *["break", "continue"] * 2 * in_loop])
        parts = self._random.choice(
            [
                [f"if ({self._test()}) {{", "}"],
                [f"if ({self._test()}) {{", "} else {", "}"],
                [f"if ({self._test()}) {{", f"{leave}; }}"],
                [f"for (uint {name} = 0u; {name} < {turns}; {name}++) {{", "}"],
                [f"uint {name} = 0u; do {{", f"}} while (++{name} < {turns});"],
                [f"switch ({self._value()} % 3u) {{ case 0u:", "break; case 1u:", "default:", "}"],
                ["helper(same, v);" if self._is_main else "v++;"],
            ]
        )
        for part in parts[:-1]:
            self._lines.append(part)
            self._body(depth, in_loop or name in part)
        self._lines.append(parts[-1])
