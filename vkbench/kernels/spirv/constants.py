"""The values of a module's constants, once its specialization constants are chosen."""

import operator
from collections.abc import Callable, Mapping

from vkbench.kernels.spirv.codes import Decoration, Op
from vkbench.kernels.spirv.module import Module

_MASK = 0xFFFFFFFF


class NotEvaluatedError(Exception):
    """A constant is computed by an operation that only the driver knows."""


def _signed(word: int) -> int:
    return word - (1 << 32) if word >> 31 else word


def _on_signed(operation: Callable[[int, int], int]) -> Callable[[int, int], int]:
    return lambda left, right: operation(_signed(left), _signed(right))


# What OpSpecConstantOp may hold, on 32-bit words, by opcode.
_OPERATIONS: dict[int, Callable[..., int]] = {
    113: operator.pos,
    114: operator.pos,
    126: operator.neg,
    128: operator.add,
    130: operator.sub,
    132: operator.mul,
    134: operator.floordiv,
    135: _on_signed(lambda left, right: int(left / right)),
    137: operator.mod,
    138: _on_signed(lambda left, right: left - right * int(left / right)),
    139: _on_signed(operator.mod),
    164: operator.eq,
    165: operator.ne,
    166: operator.or_,
    167: operator.and_,
    168: operator.not_,
    169: lambda condition, yes, no: yes if condition else no,
    170: operator.eq,
    171: operator.ne,
    172: operator.gt,
    173: _on_signed(operator.gt),
    174: operator.ge,
    175: _on_signed(operator.ge),
    176: operator.lt,
    177: _on_signed(operator.lt),
    178: operator.le,
    179: _on_signed(operator.le),
    194: lambda word, bits: word >> bits % 32,
    195: lambda word, bits: _signed(word) >> bits % 32,
    196: lambda word, bits: word << bits % 32,
    197: operator.or_,
    198: operator.xor,
    199: operator.and_,
    200: operator.invert,
}


class Constants:
    def __init__(self, module: Module, chosen: Mapping[int, int]) -> None:
        self._module, self._chosen = module, chosen  # words, by constant_id
        self._known: dict[int, int] = {}

    def word(self, target: int) -> int:
        if target not in self._known:
            self._known[target] = self._evaluate(target) & _MASK
        return self._known[target]

    def parts(self, target: int) -> tuple[int, ...]:
        """The ids that make up a vector."""
        constant = self._module.constants[target]
        if constant.op not in (Op.CONSTANT_COMPOSITE, Op.SPEC_CONSTANT_COMPOSITE):
            raise NotEvaluatedError
        return constant.words[1:]

    def _evaluate(self, target: int) -> int:
        number = self._module.decoration(target, Decoration.SPEC_ID)
        if number is not None and number in self._chosen:
            return self._chosen[number]
        constant = self._module.constants[target]
        match constant.op, *constant.words[1:]:
            case (Op.CONSTANT_TRUE | Op.SPEC_CONSTANT_TRUE,):
                return 1
            case (Op.CONSTANT_FALSE | Op.SPEC_CONSTANT_FALSE | Op.CONSTANT_NULL,):
                return 0
            case (Op.CONSTANT | Op.SPEC_CONSTANT, low, *_):
                return low
            case (Op.SPEC_CONSTANT_OP, Op.COMPOSITE_EXTRACT, vector, index):
                return self.word(self.parts(vector)[index])
            case (Op.SPEC_CONSTANT_OP, opcode, *operands) if opcode in _OPERATIONS:
                try:
                    return int(_OPERATIONS[opcode](*map(self.word, operands)))
                except ZeroDivisionError:
                    raise NotEvaluatedError from None
        raise NotEvaluatedError
