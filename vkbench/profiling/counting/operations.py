"""The operations that one instruction stands for, by kind and number type."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.flow import Flow, Statement
from vkbench.kernels.spirv.layout import Layout
from vkbench.kernels.spirv.module import literal_text

FLOPS = {"add": 1, "mul": 1, "fma": 2}
SPECIAL = ("div", "rsqrt", "exp", "sin")  # as the aspect Instructions names them


class Operation(NamedTuple):
    kind: str  # those above, other, convert, dot, matrix, shuffle, reduce or barrier
    number: str = ""  # fp32, int64 and so on


def _table(rows: Mapping[str, tuple[int, ...]]) -> dict[int, list[tuple[str, int, int]]]:
    """Each term is a kind, how many of it a component takes, and how many more the whole does."""
    return {
        code: [
            (kind, int(each or 1), int(more or 0))
            for each, kind, more in re.findall(r"(\d*)([a-z]+)([+-]\d)?", terms)
        ]
        for terms, codes in rows.items()
        for code in codes
    }


_CORE = _table(
    {
        "add": (Op.I_ADD, Op.F_ADD, Op.I_SUB, Op.F_SUB, 126, 149, 150),
        "mul": (Op.I_MUL, Op.F_MUL, Op.VECTOR_TIMES_SCALAR, Op.MATRIX_TIMES_SCALAR, 151, 152),
        "div": (*range(Op.U_DIV, 142),),  # remainders too
        "convert": (109, 110, 111, 112, 115),  # to, from and between floats
        "other": (*range(Op.SELECT, 192), *range(Op.SHIFT_RIGHT, 206)),  # comparisons, bits
        "mul add-1": (Op.DOT,),
        "shuffle": (337, 338, 345, 346, 347, 348, 365, 366),
        "reduce": (*range(349, 365),),
    }
)
# GLSL.std.450, each by the formula that defines it. abs is free wherever there is a negation.
_GLSL = _table(
    {
        "other": (1, 2, 3, *range(5, 11), 35, 36, *range(37, 43), 48, 51, 52, 53, *range(73, 76)),
        "2other": (43, 44, 45),  # clamp
        "mul": (11, 12),  # radians, degrees
        "sin": (13, 14, 16, 17, 18),
        "2sin div": (15,),  # tan
        "exp": (19, 20, *range(22, 25), *range(27, 31)),  # log too
        "exp div": (21,),  # tanh
        "sin div": (25,),  # atan2
        "2exp": (26,),  # pow
        "rsqrt": (31, 32),
        "2mul 2add": (46,),  # mix
        "4mul 3add div 2other": (49,),  # smoothstep
        "fma": (50,),
        "convert": (*range(54, 59), *range(60, 65)),  # packing and unpacking
        "mul add-1 0rsqrt+1": (66,),  # length
        "mul 2add-1 0rsqrt+1": (67,),  # distance
        "2mul add": (68,),  # cross
        "2mul add-1 0rsqrt+1": (69,),  # normalize
        "2mul+1 2add-1": (71,),  # reflect
    }
)
_GLSL[79] = _GLSL[80] = _GLSL[37]  # the min, max and clamp that ignore NaN
_GLSL[81] = _GLSL[43]
_PRODUCTS = range(Op.VECTOR_TIMES_MATRIX, Op.OUTER_PRODUCT + 1)
PACKED_DOTS = range(4450, 4456)


class Operations:
    def __init__(self, flow: Flow, layout: Layout) -> None:
        self._flow, self._layout, self._types = flow, layout, flow.module.types
        imports = flow.module.find(Op.EXT_INST_IMPORT)
        self._glsl = {words[0] for words in imports if literal_text(words[1:]) == "GLSL.std.450"}

    def of(self, statement: Statement) -> dict[Operation, int]:
        """For each lane, or on a cooperative matrix for all that share it."""
        op, operands, type_of = statement.op, statement.operands, self._flow.type_of
        if op == Op.CONTROL_BARRIER:
            return {Operation("barrier"): 1}
        if op == Op.COOPERATIVE_MATRIX_MUL_ADD:
            left = type_of[operands[0]]
            columns = self._layout.shape(statement.type)[1]
            return {Operation("matrix", self._number(left)): 2 * self.size(left) * columns}
        if op in PACKED_DOTS:
            parts = self.size(type_of[operands[0]])
            return {Operation("dot", "int8"): 2 * (parts if parts > 1 else 4)}
        if op in _PRODUCTS:
            return self._product(statement)
        terms, first = _CORE.get(op, []), 0
        if op == Op.EXT_INST and operands[0] in self._glsl:
            terms, first = _GLSL.get(operands[1], []), 2
        if not terms:
            return {}
        # A dot product or a comparison is as wide as its operands, not its result.
        operand = statement.type if op >= Op.SUBGROUP_ELECT else type_of[operands[first]]
        operand = statement.type if op == Op.SELECT else operand
        if self._types[operand].op in (Op.TYPE_POINTER, Op.TYPE_STRUCT, Op.TYPE_ARRAY):
            return {}
        is_struct = self._types[statement.type].op == Op.TYPE_STRUCT
        size = max(self.size(operand), 1 if is_struct else self.size(statement.type))
        number = self._number(operand)
        found = {Operation(kind, number): each * size + more for kind, each, more in terms}
        return {operation: count for operation, count in found.items() if count}

    def size(self, type_id: int) -> int:
        rows, columns = self._layout.shape(type_id)
        return rows * columns

    def _product(self, statement: Statement) -> dict[Operation, int]:
        left, number = self._flow.type_of[statement.operands[0]], self._number(statement.type)
        rows, columns = self._layout.shape(left)
        inners: dict[int, int] = {Op.OUTER_PRODUCT: 1, Op.VECTOR_TIMES_MATRIX: rows}
        inner, size = inners.get(statement.op, columns), self.size(statement.type)
        return {
            Operation("mul", number): size * inner,
            Operation("add", number): size * (inner - 1),
        }

    def _number(self, type_id: int) -> str:
        (scalar,) = self._layout.scalar_types(type_id)
        return scalar.replace("float", "fp").removeprefix("u").replace("bool", "int32")
