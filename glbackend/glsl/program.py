"""The base class of shader programs, and the annotations for their fields."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, Annotated, TypeVar

from ..common.shapes import Shape
from .expression import Expression

# Mesa 22 silently ends a shader after 65,535 loop iterations, counted over a few neighbouring
# invocations together, and desktop drivers kill long draws.
LOOP_BUDGET = 16_384


class Role(Enum):
    DEFINE = "define"
    UNIFORM = "uniform"
    SIZE = "size"


T = TypeVar("T")

Define = Annotated[T, Role.DEFINE]
"""A field that becomes `#define FIELD_NAME value`. Each value compiles a program of its own."""

Uniform = Annotated[T, Role.UNIFORM]
"""A field that the shader reads as a variable of the same name. It never recompiles."""

Size = Annotated[T, Role.SIZE]
"""Like `Uniform`, but a pass that runs very often may be recompiled with the value built in."""


class GPGPUProgram:
    """A shader and its parameters. Subclass it as a frozen dataclass.

    Class attributes, fields or properties:

    - `shader`: a .glsl file, beside the subclass's module or among the built-in shaders; or
      `user_code`: the GLSL itself.
    - `variable_names`: the inputs' names, in order.
    - `output_shape`.
    - `loop_steps`: the most loop iterations that one call of the entry point can make. A pass
      over `LOOP_BUDGET` is refused; an entry point for elements is called four times a texel.
    - `exact`: true if the output holds statistics, indices or raw bits. It then stays float32
      under `precision="float16"`.

    The GLSL defines one of four entry points:

    - `void main()` computes an element, in TF.js's dialect.
    - `Texel computeTexel(int texel)` computes elements `4 * texel` to `4 * texel + 3`.
    - `Value computeValue(int index)` serves as either: `Value` is a texel if the program's
      `vectorized` is true, and else an element. `index` and `readNameValue` count in Values.
    - `void computeBlock(int block, out Texel results[BLOCK_TEXELS])` computes `block_texels`
      consecutive texels, a power of two that is at most `backend().max_block_texels`.

    Fields of type `Uniform` and `Size` may be bool, int, float, a tuple of two to four of
    them (a vector) or `tuple[int, ...]` and `tuple[float, ...]` (an array).
    """

    if TYPE_CHECKING:  # Not attributes at run time, where dataclasses would take them as defaults.

        @property
        def variable_names(self) -> tuple[str, ...]: ...

        @property
        def output_shape(self) -> Shape: ...


class ExpressionProgram(GPGPUProgram):
    """A built-in program whose GLSL is generated from an expression, so that `jit` can fuse it."""

    @property
    def expression(self) -> Expression:
        raise NotImplementedError
