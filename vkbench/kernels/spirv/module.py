"""A SPIR-V module, split into instructions and indexed by id."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vkbench.kernels.spirv.codes import GL_COMPUTE, MAGIC, Op
from vkbench.model.errors import UsageError

HEADER_WORDS = 5
_TENSOR_TYPES = (5370, 5371)  # a layout and a view
_COOPERATIVE_TYPES = (Op.TYPE_COOPERATIVE_MATRIX, Op.TYPE_COOPERATIVE_VECTOR, *_TENSOR_TYPES)


@dataclass(frozen=True)
class Instruction:
    op: int
    words: tuple[int, ...]  # the operands


def damaged(what: str) -> UsageError:
    return UsageError(f"the SPIR-V is damaged: {what}")


def is_spirv(data: bytes) -> bool:
    return data[:4] in (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big"))


def literal_text(words: Sequence[int]) -> str:
    return struct.pack(f"<{len(words)}I", *words).split(b"\0")[0].decode(errors="replace")


def _instructions(words: Sequence[int]) -> Iterator[Instruction]:
    at = HEADER_WORDS
    while at < len(words):
        length = words[at] >> 16
        if not 0 < length <= len(words) - at:
            raise damaged(f"the instruction at byte {4 * at} is empty or cut short")
        yield Instruction(words[at] & 0xFFFF, tuple(words[at + 1 : at + length]))
        at += length


def _words(data: bytes) -> tuple[int, ...]:
    if not is_spirv(data):
        raise UsageError("this is not SPIR-V: it does not start with the magic number")
    if len(data) % 4 or len(data) <= 4 * HEADER_WORDS:
        raise damaged(f"it is cut short at {len(data)} bytes")
    order = "<" if data[0] == MAGIC & 0xFF else ">"
    return struct.unpack(f"{order}{len(data) // 4}I", data)


def with_main(data: bytes, entry: str | None) -> bytes:
    """With this compute entry point as its only one, named main, which is what workers start."""
    words = _words(data)
    code = list(_instructions(words))
    entries = [each.words for each in code if each.op == Op.ENTRY_POINT]
    compute = {literal_text(each[2:]): each for each in entries if each[0] == GL_COMPUTE}
    name = entry or (next(iter(compute)) if len(compute) == 1 else "main")
    if not compute or (name == "main" and name in compute and len(entries) == 1):
        return data
    if name not in compute:
        raise UsageError(f"choose an entry point with --entry: the shader has {', '.join(compute)}")
    _, function, *rest = compute[name]
    main = (GL_COMPUTE, function, *struct.unpack("<2I", b"main\0\0\0\0"))
    kept = list(words[:HEADER_WORDS])
    for each in code:
        operands = each.words
        if each.op == Op.ENTRY_POINT:
            if operands != compute[name]:
                continue
            operands = (*main, *rest[len(name.encode()) // 4 + 1 :])
        if each.op not in (Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID) or operands[0] == function:
            kept += [len(operands) + 1 << 16 | each.op, *operands]
    return struct.pack(f"<{len(kept)}I", *kept)


class Module:
    def __init__(self, data: bytes) -> None:
        words = _words(data)
        self.code = struct.pack(f"<{len(words)}I", *words)
        self.version = (words[1] >> 16 & 0xFF, words[1] >> 8 & 0xFF)
        self.instructions = list(_instructions(words))
        self.names: dict[tuple[int, int | None], str] = {}  # by id and member
        self.decorations: dict[tuple[int, int | None], dict[int, int]] = defaultdict(dict)
        self.types: dict[int, Instruction] = {}  # operands after the id
        self.constants: dict[int, Instruction] = {}  # the type, then operands after the id
        self.variables: dict[int, tuple[int, int]] = {}  # the type pointed to, and storage class
        self._found: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
        for instruction in self.instructions:
            self._index(instruction.op, instruction.words)
        self.main = self._find_main()
        self._require_whole_functions()

    def find(self, *ops: int) -> list[tuple[int, ...]]:
        if ops not in self._found:
            self._found[ops] = [each.words for each in self.instructions if each.op in ops]
        return self._found[ops]

    def name(self, target: int, member: int | None = None) -> str:
        return self.names.get((target, member), "")

    def decoration(self, target: int, kind: int, member: int | None = None) -> int | None:
        """Its first operand; 0 if it has none."""
        return self.decorations[target, member].get(kind)

    def _index(self, op: int, words: tuple[int, ...]) -> None:
        if op == Op.NAME:
            self.names[words[0], None] = literal_text(words[1:])
        elif op == Op.MEMBER_NAME:
            self.names[words[0], words[1]] = literal_text(words[2:])
        elif op == Op.DECORATE:
            self.decorations[words[0], None][words[1]] = (*words, 0)[2]
        elif op == Op.MEMBER_DECORATE:
            self.decorations[words[0], words[1]][words[2]] = (*words, 0)[3]
        elif Op.TYPE_VOID <= op <= Op.TYPE_FUNCTION or op in _COOPERATIVE_TYPES:
            if op in (Op.TYPE_VECTOR, Op.TYPE_MATRIX) and not 2 <= words[2] <= 4:
                raise damaged(f"a vector or a matrix has {words[2]} parts")
            self.types[words[0]] = Instruction(op, words[1:])
        elif Op.CONSTANT_TRUE <= op <= Op.SPEC_CONSTANT_OP:
            self.constants[words[1]] = Instruction(op, (words[0], *words[2:]))
        elif op == Op.VARIABLE:
            self.variables[words[1]] = (self.types[words[0]].words[1], words[2])

    def _find_main(self) -> int:
        entries = self.find(Op.ENTRY_POINT)
        compute = {literal_text(words[2:]): words[1] for words in entries if words[0] == GL_COMPUTE}
        if "main" in compute:
            return compute["main"]
        if compute:
            raise UsageError(f"the entry point must be named main, not {', '.join(compute)}")
        if entries:
            raise UsageError("this is not a Vulkan compute shader")
        raise damaged("it has no entry point")

    def _require_whole_functions(self) -> None:
        defined = {words[1] for words in self.find(Op.FUNCTION)}
        called = {self.main, *(words[2] for words in self.find(Op.FUNCTION_CALL))}
        if called - defined or len(defined) != len(self.find(Op.FUNCTION_END)):
            raise damaged("a function is missing or cut short")
