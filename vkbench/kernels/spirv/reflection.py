"""A shader's interface: its buffers, constants, workgroup and needs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from vkbench.kernels.spirv import codes
from vkbench.kernels.spirv.codes import Decoration, Op, Storage
from vkbench.kernels.spirv.constants import Constants, NotEvaluatedError
from vkbench.kernels.spirv.features import needed_features, require_known_capabilities
from vkbench.kernels.spirv.layout import Layout, Scalar
from vkbench.kernels.spirv.module import Module, damaged, with_main
from vkbench.kernels.spirv.slots import Slot, find_slots
from vkbench.kernels.spirv.usage import Usage, find_usage, main_precision
from vkbench.model.errors import UnsupportedError, UsageError

# The worker protocol's limits.
MAX_PUSH_BYTES = 256
MAX_CONSTANTS = 64


@dataclass(frozen=True)
class SpecConstant:
    number: int
    names: tuple[str, ...]
    type: str
    word: int  # its default, or the value that was chosen

    @property
    def label(self) -> str:
        return self.names[0] if self.names else str(self.number)

    @property
    def is_settable(self) -> bool:
        return self.type == "bool" or self.type.endswith("32")


@dataclass(frozen=True)
class Interface:
    slots: tuple[Slot, ...]
    push: tuple[Scalar, ...]
    push_bytes: int
    constants: tuple[SpecConstant, ...]
    workgroup_size: tuple[int, ...]
    shared_bytes: int
    features: tuple[str, ...]
    precision: str
    matrices: frozenset[tuple[int, ...]]  # cooperative, of a subgroup: rows, columns and use


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except NotEvaluatedError:
        what = "an array's length or the workgroup's size"
        raise UsageError(f"{what} cannot be computed from these constants") from None
    except (LookupError, ValueError, TypeError, RecursionError):
        raise damaged("an instruction lacks an operand, or names something undefined") from None


def parse(data: bytes, entry: str | None = None) -> Module:
    with _naming_damage():
        module = Module(with_main(data, entry))
        require_known_capabilities(module)
    return module


def spec_constants(module: Module, chosen: Mapping[int, int]) -> tuple[SpecConstant, ...]:
    """Declarations may share an id. One that sizes the workgroup often has no name of its own,
    and then yields to the other's name and default."""
    constants = Constants(module, chosen)
    layout, found = Layout(module, constants), dict[int, SpecConstant]()
    with _naming_damage():
        axes = dict(zip(_size_ids(module, constants), "xyz", strict=False))
        for target, constant in module.constants.items():
            if (number := module.decoration(target, Decoration.SPEC_ID)) is not None:
                names = [*(found[number].names if number in found else ()), module.name(target)]
                names += [f"local_size_{axes[target]}"] if target in axes else []
                names.sort(key=lambda name: name.startswith("local_size_"))
                scalar = layout.scalar_type(constant.words[0])
                unique = tuple(filter(None, dict.fromkeys(names)))
                is_leading = number not in found or module.name(target)
                word = constants.word(target) if is_leading else found[number].word
                found[number] = SpecConstant(number, unique, scalar, word)
    if len(found) > MAX_CONSTANTS:
        raise UnsupportedError(f"vkbench takes at most {MAX_CONSTANTS} specialization constants")
    return tuple(found[number] for number in sorted(found))


def reflect(module: Module, chosen: Mapping[int, int]) -> Interface:
    """`chosen` holds words for specialization constants, by their ids."""
    declared = spec_constants(module, chosen)
    constants = Constants(module, {each.number: each.word for each in declared})
    layout = Layout(module, constants)
    with _naming_damage():
        usage = find_usage(module)
        push = _variables(module, Storage.PUSH_CONSTANT, usage)[:1]
        push_bytes = sum(map(layout.extent_bytes, push))
        if push_bytes > MAX_PUSH_BYTES:
            raise UnsupportedError(
                f"vkbench takes {MAX_PUSH_BYTES} bytes of push constants at most"
            )
        return Interface(
            find_slots(module, layout, usage),
            tuple(scalar for block in push for scalar in layout.scalars(block)),
            push_bytes,
            declared,
            _workgroup_size(module, constants),
            _shared_bytes(module, layout, usage),
            needed_features(module, layout, constants, usage),
            main_precision(module),
            frozenset(_matrices(module, constants)),
        )


def _variables(module: Module, storage: Storage, usage: Usage) -> list[int]:
    """The types of the variables in this storage class that the code uses."""
    return [
        type_id
        for variable, (type_id, place) in module.variables.items()
        if place == storage and variable in usage.used
    ]


def _shared_bytes(module: Module, layout: Layout, usage: Usage) -> int:
    types = _variables(module, Storage.WORKGROUP, usage)
    if any(module.decoration(each, Decoration.BLOCK) is not None for each in types):
        return max(map(layout.extent_bytes, types))  # explicit layouts lie over each other
    return sum(map(layout.packed_bytes, types))


def _matrices(module: Module, constants: Constants) -> Iterator[tuple[int, ...]]:
    for _, _, scope, *shape in module.find(Op.TYPE_COOPERATIVE_MATRIX):
        with suppress(NotEvaluatedError):
            if constants.word(scope) == codes.SUBGROUP_SCOPE:
                yield tuple(map(constants.word, shape))


def _size_ids(module: Module, constants: Constants) -> tuple[int, ...]:
    """The constants that size the workgroup. The built-in overrides the execution mode."""
    for target in module.constants:
        if module.decoration(target, Decoration.BUILT_IN) == codes.WORKGROUP_SIZE:
            return constants.parts(target)
    return _mode(module, Op.EXECUTION_MODE_ID, codes.LOCAL_SIZE_ID)


def _mode(module: Module, op: Op, mode: int) -> tuple[int, ...]:
    return next((words[2:] for words in module.find(op) if words[:2] == (module.main, mode)), ())


def _workgroup_size(module: Module, constants: Constants) -> tuple[int, ...]:
    size = tuple(map(constants.word, _size_ids(module, constants)))
    size = size or _mode(module, Op.EXECUTION_MODE, codes.LOCAL_SIZE)
    if len(size) != 3:
        raise damaged("it gives no workgroup size")
    if 0 in size:
        raise UsageError("a workgroup's size cannot be 0")
    return size
