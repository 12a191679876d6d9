"""A device with only what Vulkan 1.1 guarantees, and an audit of all that is asked of it.

lavapipe would accept far more, so the audit reads each step and each pipeline's SPIR-V itself.
"""

import base64
import contextlib
import operator
import struct
from collections import defaultdict
from functools import cache

DESCRIPTION = {
    "api_version": "1.1.0",
    "max_workgroup_size": 128,
    "max_workgroup_invocations": 128,
    "max_workgroup_dimensions": [128, 128, 64],
    "max_workgroup_count": [65535] * 3,
    "max_shared_bytes": 16384,
    "max_uniform_bytes": 16384,
    "max_storage_bytes": 1 << 27,
    "max_allocation_bytes": 1 << 30,
    "max_push_bytes": 128,
    "max_image_size": 4096,
    "heap_bytes": 1 << 27,  # Vulkan sets no minimum; a small one keeps the sweeps short
    "heap_free_bytes": 0,
    "timestamp_bits": 0,
    "features": ["subgroupBasic"],
    "matrix_shapes": [],
}
DESCRIPTORS = {"storage": 4, "uniform": 12, "image": 16, "storage-image": 4}  # in one shader stage
TEXEL_BYTES = {"rgba32ui": 16, "rgba32f": 16, "rgba16f": 8, "rgba8": 4}

# Numbers from the SPIR-V specification.
SPIRV_1_3 = 0x10300
CAPABILITIES = {0: "Matrix", 1: "Shader", 50: "ImageQuery", 61: "GroupNonUniform"}
EXECUTION_MODE, CAPABILITY, VARIABLE, DECORATE = 16, 17, 59, 71
INT, FLOAT, VECTOR, ARRAY, STRUCT, POINTER = 21, 22, 23, 28, 30, 32
CONSTANT, CONSTANT_COMPOSITE, COMPOSITE_EXTRACT = 43, 44, 81
SPEC_CONSTANT, SPEC_CONSTANT_COMPOSITE, SPEC_CONSTANT_OP = 50, 51, 52
SPEC_ID, LOCAL_SIZE, BUILT_IN_WORKGROUP_SIZE = 1, 17, (11, 25)
OPERATIONS = {
    128: operator.add,
    130: operator.sub,
    132: operator.mul,
    134: operator.floordiv,
    135: operator.floordiv,
    169: lambda condition, yes, no: yes if condition else no,
    170: operator.eq,
    171: operator.ne,
    172: operator.gt,
    176: operator.lt,
    194: operator.rshift,
    196: operator.lshift,
}
UNIFORM_CLASS, WORKGROUP_CLASS = 2, 4


def _instructions(spirv):
    words, at = struct.unpack(f"<{len(spirv) // 4}I", spirv), 5
    while at < len(words):
        yield words[at] & 0xFFFF, words[at + 1 : at + (words[at] >> 16)]
        at += words[at] >> 16


def _constant_values(spirv, constants):
    """Each integer constant as the driver sees it. One that cannot be worked out is left out."""
    given = dict(map(int, each.split(":")) for each in constants.split(",") if each != "-")
    value = {}
    for opcode, operands in _instructions(spirv):
        if opcode == DECORATE and operands[1] == SPEC_ID and operands[2] in given:
            value[operands[0]] = given[operands[2]]
        elif opcode in (CONSTANT, SPEC_CONSTANT):
            value.setdefault(operands[1], operands[2])
        elif opcode in (CONSTANT_COMPOSITE, SPEC_CONSTANT_COMPOSITE):
            value[operands[1]] = [value.get(each) for each in operands[2:]]
        elif opcode == SPEC_CONSTANT_OP and operands[2] == COMPOSITE_EXTRACT:
            value[operands[1]] = value[operands[3]][operands[4]]
        elif opcode == SPEC_CONSTANT_OP:
            with contextlib.suppress(KeyError, ZeroDivisionError):
                value[operands[1]] = OPERATIONS[operands[2]](*(value[i] for i in operands[3:]))
    return value


@cache
def pipeline_needs(spirv, constants):
    """Workgroup dimensions, bytes of shared memory, the largest uniform block, capabilities."""
    size, variables = defaultdict(int), defaultdict(list)
    value = _constant_values(spirv, constants)
    capabilities, dimensions = set(), None
    for opcode, operands in _instructions(spirv):
        if opcode == CAPABILITY:
            capabilities.add(operands[0])
        elif opcode == EXECUTION_MODE and operands[1] == LOCAL_SIZE:
            dimensions = operands[2:]
        elif opcode == DECORATE and operands[1:] == BUILT_IN_WORKGROUP_SIZE:
            dimensions = value[operands[0]]  # it comes later, and overrides the mode
        elif opcode in (INT, FLOAT):
            size[operands[0]] = operands[1] // 8
        elif opcode == VECTOR:
            size[operands[0]] = size[operands[1]] * operands[2]
        elif opcode == ARRAY:
            size[operands[0]] = size[operands[1]] * value[operands[2]]
        elif opcode == STRUCT:
            size[operands[0]] = sum(size[member] for member in operands[1:])
        elif opcode == POINTER:
            size[operands[0]] = size[operands[2]]
        elif opcode == VARIABLE:
            variables[operands[2]].append(size[operands[0]])
    uniform_bytes = max(variables[UNIFORM_CLASS], default=0)
    return dimensions, sum(variables[WORKGROUP_CLASS]), uniform_bytes, capabilities


class Audit:
    def __init__(self, lines):
        self.excesses, self.pipelines = set(), 0
        self._shaders, self._kinds, self._held = {}, {}, {}
        for line in lines:
            verb, *words = line.split(" ")
            getattr(self, f"_{verb}", lambda *words: None)(*words)

    def _at_most(self, amount, limit, name):
        if amount > limit:
            self.excesses.add(f"{name}: {amount} over {limit}")

    def _within(self, amount, name):
        self._at_most(amount, DESCRIPTION[name], name)

    def _hold(self, number, size_bytes):
        self._held[number] = size_bytes
        self._within(size_bytes, "max_allocation_bytes")
        # The rest of a heap that the GPU shares with the system is the system's.
        self._at_most(sum(self._held.values()), DESCRIPTION["heap_bytes"] // 2, "half the heap")

    def _open(self, index):
        self._held.clear()

    def _free(self, number):
        self._held.pop(number, None)

    def _buffer(self, number, size_bytes, memory):
        self._hold(number, int(size_bytes))

    _typed = _buffer

    def _image(self, number, width, height, texel, sampling):
        self._within(max(int(width), int(height)), "max_image_size")
        self._hold(number, int(width) * int(height) * TEXEL_BYTES[texel])
        if sampling == "linear" and texel != "rgba8":
            self.excesses.add(f"linear filtering of {texel}")

    def _texture(self, number, shape, extent, texel, use, sampler):
        self._image(number, *extent.split(",")[:2], texel, sampler.partition(":")[0])

    def _shader(self, number, text):
        self._shaders[number] = spirv = base64.b64decode(text)
        self._at_most(struct.unpack_from("<I", spirv, 4)[0], SPIRV_1_3, "SPIR-V version")

    def _pipeline(self, number, shader, bindings, push_words, constants):
        self.pipelines += 1
        self._kinds[number] = kinds = [each.partition(":")[2] for each in bindings.split(",")]
        for kind, limit in DESCRIPTORS.items():
            self._at_most(kinds.count(kind), limit, f"{kind} descriptors")
        self._within(4 * int(push_words), "max_push_bytes")
        (x, y, z), shared, uniform, capabilities = pipeline_needs(self._shaders[shader], constants)
        self._within(x * y * z, "max_workgroup_invocations")
        self._at_most(z, DESCRIPTION["max_workgroup_dimensions"][2], "workgroup depth")
        self._within(shared, "max_shared_bytes")
        self._within(uniform, "max_uniform_bytes")
        self.excesses |= {f"capability {each}" for each in capabilities - set(CAPABILITIES)}

    def _dispatch(self, pipeline, x, y, z, resources, push):
        self._at_most(max(map(int, (x, y, z))), DESCRIPTION["max_workgroup_count"][0], "grid")
        for kind, number in zip(self._kinds[pipeline], resources.split(","), strict=True):
            if kind in ("storage", "uniform"):
                self._within(self._held[number], f"max_{kind}_bytes")
