"""An immutable snapshot of a pass: all that building and fusing shaders needs to know."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from ..common.lazy import lazy
from ..common.shapes import Shape, ceil_div
from .division import Division, MatrixBlocks, Patches, TexelBlocks, Texels
from .expression import Expression, Move, loads_of, move_in
from .includes import Source
from .layout import Blocking
from .parameters import Parameter

MAX_INPUTS = 15  # GL 3.3 promises 16 texture units, and moderngl uses the last as scratch


class Promises(NamedTuple):
    """What a program declares to the compiler."""

    streams: tuple[str, ...] = ()  # variables that are read about once, so may be computed instead
    gathers: tuple[str, ...] = ()  # variables that are worth reading through a cheap view
    exact: bool = False  # the output is sums, statistics or bits, which half floats would spoil
    logits: tuple[str, ...] = ()  # variables that masks may have made too large for half floats
    copies: bool = False  # each output element is one of its inputs'


_NO_PROMISES = Promises()


class Body(NamedTuple):
    """A program's own GLSL, and the values that it is given."""

    source: Source
    division: Division
    variable_names: tuple[str, ...]
    defines: tuple[tuple[str, str], ...]
    parameters: tuple[Parameter, ...]
    loop_steps: int | None  # per invocation; None if the program does not say
    promises: Promises


@dataclass(frozen=True)
class Description:
    """A body, an elementwise expression (the epilogue), or a body and then an epilogue.

    A body's variable is either an input of the pass, or computed by its entry in `readers`. The
    pass's inputs are the variables of the first sort, and then the operands of the expressions.
    """

    name: str = field(compare=False)  # of the program class, for messages
    output_shape: Shape
    body: Body | None = None
    readers: tuple[tuple[str, Expression], ...] = ()
    epilogue: Expression = ()
    move: Move | None = field(init=False, compare=False, repr=False)  # if it only copies elements
    size: int = field(init=False, compare=False, repr=False)
    division: Division = field(init=False, compare=False, repr=False)
    matrix: MatrixBlocks | None = field(init=False, compare=False, repr=False)  # if it is that

    def __post_init__(self) -> None:
        known = vars(self)  # it is frozen
        known["move"] = None if self.body else move_in(self.epilogue)
        known["size"] = math.prod(self.output_shape)
        known["division"] = division = self.body.division if self.body else Texels.WHOLE
        known["matrix"] = division if type(division) is MatrixBlocks else None

    def __hash__(self) -> int:
        return self._hash

    @lazy
    def _hash(self) -> int:
        return hash((self.output_shape, self.body, self.readers, self.epilogue))

    @property
    def promises(self) -> Promises:
        return self.body.promises if self.body else _NO_PROMISES

    @property
    def stored_variables(self) -> tuple[str, ...]:
        names = self.body.variable_names if self.body else ()
        return tuple(n for n in names if n not in dict(self.readers)) if self.readers else names

    @property
    def is_builtin(self) -> bool:
        return self.body is None or self.body.source.is_builtin

    @property
    def expressions(self) -> list[Expression]:
        return [*(reader for _, reader in self.readers), self.epilogue]

    @lazy
    def input_names(self) -> tuple[str, ...]:
        operands = [load.operand for part in self.expressions for load in loads_of(part)]
        count = max(operands, default=-1) + 1
        return self.stored_variables + tuple(f"operand{number}" for number in range(count))

    @lazy
    def block_texels(self) -> int:
        """The texels that one invocation computes at a time."""
        if self.matrix:
            return math.prod(self.matrix.block)
        return self.division.texels if isinstance(self.division, TexelBlocks) else 1

    @property
    def block_counts(self) -> tuple[int, int]:
        """The invocations down and across each matrix."""
        assert self.matrix
        (_, rows, columns), block = self.output_shape, self.matrix.block
        rows_each = block.rows * self.matrix.blocks_each
        return ceil_div(rows, rows_each), ceil_div(columns, 4 * block.columns)

    @lazy
    def invocations(self) -> int:
        if self.matrix:
            return self.output_shape[0] * math.prod(self.block_counts)
        if isinstance(self.division, Patches):
            return self.division.count
        return ceil_div(self.size, 4 * self.block_texels)

    @property
    def loop_steps(self) -> int:
        """The declared iterations for one texel or block."""
        return (self.body and self.body.loop_steps) or 0

    @lazy
    def work(self) -> int:
        """A rough count of fetches and stores."""
        team, blocks = (self.matrix.team, self.matrix.blocks_each) if self.matrix else (1, 1)
        steps = 1 + team * self.loop_steps + len(self.input_names)
        return self.invocations * blocks * self.block_texels * steps

    @property
    def needs_compute(self) -> bool:
        """Whether draw buffers cannot hold its blocks or strips, or invocations work together."""
        if matrix := self.matrix:
            works_together = matrix.team > 1 or matrix.tile
            if works_together or matrix.block.columns > 1 or matrix.strip is not None:
                return True
        return self.block_texels > 8

    def storage_on(self, stage: str) -> tuple[int, int, Blocking | None]:
        """The elements and planes of the texture that the pass writes, and their order."""
        if not self.matrix:
            return self.size, self.block_texels, None
        if stage == "compute" or self.block_texels == 1:
            return self.size, 1, None
        _, rows, columns = self.output_shape
        elements = 4 * self.block_texels * self.invocations
        return elements, self.block_texels, Blocking(rows, columns // 4)
