"""What a case file is written with: buffers and images, launches of shaders, and the case."""

import math
import sys
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vkbench.device.submissions import MAX_DISPATCHES
from vkbench.device.texels import FORMATS
from vkbench.kernels.arguments import parse_amount, parse_grid
from vkbench.kernels.glsl import spelt_defines
from vkbench.kernels.source import ShaderFile
from vkbench.model.errors import UsageError
from vkbench.profiling.data import BufferArgument, Data, data_of

Fill = Literal["random", "zeros"]
Filter = Literal["nearest", "linear"]
Wrap = Literal["clamp", "repeat", "mirror", "border"]
FOLDER: ContextVar[Path] = ContextVar("the running case file's folder", default=Path())


def _require_among(value: object, choices: Sequence[object], subject: str) -> None:
    if value is not None and value not in choices:
        raise UsageError(f"{subject} takes {', '.join(map(str, choices))}; not {value!r}")


def _caller() -> str:
    """The line that makes a Launch or a Case, for a mistake that shows only later."""
    frame = sys._getframe(3)
    is_ours = frame.f_globals.get("__name__", "").startswith("vkbench.")
    return "" if is_ours else f"{frame.f_code.co_filename}, line {frame.f_lineno}"


class Buffer:
    """Memory that launches read and write.

    Args:
        data: A numpy array, which is never changed; a .npy file; or a size, as 4096 or "64MiB".
        fill: With a size: random or zeros. By default, zeros if a launch writes it.
        format: Of its texels, where it is bound as a texel buffer that declares none.
        name: Its key among a profile's outputs.
    """

    def __init__(
        self,
        data: BufferArgument,
        *,
        fill: Fill | None = None,
        format: str | None = None,
        name: str | None = None,
    ) -> None:
        _require_among(fill, get_args(Fill), "fill")
        _require_among(format, list(FORMATS), "format")
        if name is not None and not str(name).isidentifier():
            raise UsageError(f"a name takes letters, digits and underscores, not {name!r}")
        self.data: Data = data_of(data, FOLDER.get(), fill)
        self.format, self.name = format, name


class Image(Buffer):
    """An image, bound as the shader declares it: sampled, storage or texels.

    Args:
        data: An array of height x width x channels, with depth or layers first where there are
            any; a .npy file; or that shape as a tuple.
        format: As GLSL names it, such as rgba16f. By default the shader's, or else the array's.
        filter: Its sampler's: nearest or linear.
        wrap: Past the edge: clamp, repeat, mirror or border (zeros).
        fill: With a shape: random or zeros. By default, zeros if a launch writes it.
        name: Its key among a profile's outputs.
    """

    def __init__(
        self,
        data: NDArray[Any] | Path | str | tuple[int, ...],
        format: str | None = None,
        *,
        filter: Filter = "nearest",
        wrap: Wrap = "clamp",
        fill: Fill | None = None,
        name: str | None = None,
    ) -> None:
        _require_among(filter, get_args(Filter), "filter")
        _require_among(wrap, get_args(Wrap), "wrap")
        given = 1 if isinstance(data, tuple) else data  # its size follows from its format
        super().__init__(given, fill=fill, format=format, name=name)
        shape = data if isinstance(data, tuple) else getattr(self.data.array, "shape", ())
        if not (
            1 <= len(shape) <= 4 and all(isinstance(n, Integral) and int(n) > 0 for n in shape)
        ):
            raise UsageError("an Image takes an array, or a shape such as (height, width, 4)")
        self.shape: tuple[int, ...] = tuple(map(int, shape))
        self.filter, self.wrap = filter, wrap


@dataclass(eq=False)
class Launch:
    """One dispatch of a shader.

    Args:
        shader: A GLSL or SPIR-V file, relative to the case file; or SPIR-V as bytes.
        workgroups: The grid: a count, or up to three.
        threads: The grid in threads instead, rounded up to whole workgroups.
        bindings: A Buffer or an Image, or a list for an array of them; by binding,
            (set, binding) or name.
        defines: Macros, by name.
        spec: Specialization constants, by id or name.
        push: The push constants, in order or by name. A Buffer passes its device address.
        entry: The entry point, where it is not main.
        subgroup_size: The size to require of the compiler.
        includes: More folders for #include.
    """

    shader: Path | str | bytes | ShaderFile
    workgroups: int | Sequence[int] | None = None
    _: KW_ONLY
    threads: int | Sequence[int] | None = None
    bindings: Mapping[Any, Buffer | Sequence[Buffer]] = field(default_factory=dict)
    defines: Mapping[str, object] = field(default_factory=dict)
    spec: Mapping[Any, Any] = field(default_factory=dict)
    push: Any = ()
    entry: str | None = None
    subgroup_size: int | None = None
    includes: Sequence[Path | str] = ()
    place: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.place = _caller()
        if (self.workgroups is None) == (self.threads is None):
            raise UsageError("give the grid as either workgroups or threads")
        name = "workgroups" if self.threads is None else "threads"
        parse_grid(getattr(self, name), name)
        spelt_defines(self.defines)
        if not isinstance(self.bindings, Mapping):
            raise UsageError("bindings takes a mapping, as in {0: source, 1: result}")
        for key, given in self.bindings.items():
            for each in given if isinstance(given, list | tuple) else [given]:
                if not isinstance(each, Buffer):
                    kind = type(each).__name__
                    raise UsageError(f"binding {key!r} takes a vkbench.Buffer or Image, not {kind}")
        size = self.subgroup_size
        if size is not None and not (isinstance(size, Integral) and size >= 0):
            raise UsageError(f"subgroup_size takes a whole number, not {size!r}")
        if isinstance(self.shader, Path | str):
            self.shader = FOLDER.get() / self.shader
        elif not isinstance(self.shader, bytes | ShaderFile):
            raise UsageError("the shader must be the path of a GLSL or SPIR-V file, or bytes")
        lone = isinstance(self.includes, Path | str)
        folders: Any = [self.includes] if lone else self.includes
        self.includes = [FOLDER.get() / each for each in folders]


@dataclass(eq=False)
class Case:
    """Launches that run in order, with a barrier between them, and what they must leave.

    Args:
        launches: One or more.
        expect: By Buffer or Image, the array that it must hold afterwards.
        rtol: An element may differ by this share of the expected one, plus `atol`.
        atol: With neither, a float may differ by rounding, and an integer not at all.
        flops: Operations in all the launches, for rates; an FMA counts as 2.
        bytes: Bytes that they load and store.
    """

    launches: Sequence[Launch]
    expect: Mapping[Buffer, ArrayLike] | None = None
    _: KW_ONLY
    rtol: float | None = None
    atol: float | None = None
    flops: float | None = None
    bytes: float | None = None
    place: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.place = _caller()
        given: Any = self.launches
        self.launches = tuple(given) if isinstance(given, list | tuple) else (given,)
        if not all(isinstance(each, Launch) for each in self.launches):
            raise UsageError("a Case takes a list of vkbench.Launch")
        if not 1 <= len(self.launches) <= MAX_DISPATCHES:
            count = len(self.launches)
            raise UsageError(f"a Case takes 1 to {MAX_DISPATCHES} launches, not {count}")
        expect = {} if self.expect is None else self.expect
        if not (isinstance(expect, Mapping) and all(isinstance(it, Buffer) for it in expect)):
            raise UsageError("expect takes a mapping from a Buffer or an Image to an array")
        self.expect = {key: np.asarray(value) for key, value in expect.items()}
        for name in ("rtol", "atol"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) < math.inf):
                raise UsageError(f"{name} takes a number, 0 or more, not {value!r}")
        self.flops = parse_amount(self.flops, "flops")
        self.bytes = parse_amount(self.bytes, "bytes")
