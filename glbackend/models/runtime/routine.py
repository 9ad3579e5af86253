"""Runs instructions in order, and drops each value after its last use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ...common.errors import ArgumentError, CaptureError, GLBackendError, ModelError, printable
from ...engine.state import current_tracer
from ...engine.watching import is_stand_in
from .needs import UNSEEDED, Later
from .sizes import SizeArray, usable
from .values import Environment

CONTROL = -1  # the port that only says that its node has run
WEIGHT = -2  # the port of an edge that is looked up in the weights, and never stored


class Edge(NamedTuple):
    """Names one value: an output of a node."""

    node: str
    port: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.port}" if self.port > 0 else self.node


Values = dict[Edge, Any]


@dataclass(eq=False)
class Instruction:
    """A node, or a whole loop, ready to run."""

    label: str
    function: Callable[..., Any]  # of the environment and the inputs; gives a value or a list
    inputs: Sequence[Edge]
    controls: Sequence[Edge] = ()
    outputs: dict[Edge, int] = field(default_factory=dict)  # the used ones, and their places
    merges: bool = False  # runs even if some inputs are on a branch that was not taken
    selector: Edge | None = None  # of a branch: the boolean input that chooses its side
    host: Collection[int] = ()  # the positions of the inputs whose values it reads
    draws: bool = False  # it must run afresh each time, unless the run has a seed

    def __str__(self) -> str:
        return printable(self.label)

    @cached_property
    def reads(self) -> set[Edge]:
        return {edge for edge in (*self.inputs, *self.controls) if edge.port != WEIGHT}

    def execute(self, values: Values, environment: Environment, may_wait: bool) -> Later | None:
        """Without `may_wait` it is tried whatever it needs, and so raises an error of its own."""
        results = None
        if self.merges or not [edge for edge in self.reads if values[edge] is None]:
            inputs = read(self.inputs, values, environment)
            may_block = may_wait and (self.draws or self.host)
            obstacle = self._obstacle(environment, inputs) if may_block else None
            results = [obstacle] if obstacle else self._call(environment, inputs)
            if results and type(results[0]) is Later:
                return Later(f"{self}: {results[0].reason}")
        for edge, place in self.outputs.items():
            if results is not None and place >= len(results):
                raise ModelError(f"{self} has no output {place}")
            values[edge] = None if results is None else place == CONTROL or results[place]
        return None

    def _obstacle(self, environment: Environment, inputs: list[Any]) -> Later | None:
        if self.draws and environment.seed is None and current_tracer():
            return UNSEEDED
        return Later() if any(is_stand_in(inputs[place]) for place in self.host) else None

    def _call(self, environment: Environment, inputs: list[Any]) -> Sequence[Any] | None:
        try:
            results = self.function(environment, *inputs)
        except GLBackendError as error:
            error.locate(str(self))
            raise
        except Exception as error:  # a fault of ours, so it keeps its type and traceback
            error.add_note(f"while running {self}")
            raise
        return results if results is None or type(results) in (list, tuple) else [results]


@dataclass(frozen=True)
class Routine:
    """A graph, or a function's or a loop's body, from the values fed to those fetched."""

    instructions: Sequence[Instruction]
    feeds: Sequence[Edge]
    fetches: Sequence[Edge]

    def run(self, environment: Environment, arguments: Sequence[Any]) -> list[Any]:
        results = self.attempt(environment, arguments, may_wait=False)
        if isinstance(results, Later):
            raise CaptureError(f"{results.reason}. Call the model outside jit and vmap")
        return results

    def attempt(
        self, environment: Environment, arguments: Sequence[Any], *, may_wait: bool = True
    ) -> list[Any] | Later:
        """`run`, for a body: if one of its instructions has to wait, so does its loop or branch."""
        if len(arguments) != len(self.feeds):
            raise ArgumentError(f"got {len(arguments)} arguments for {len(self.feeds)} parameters")
        values = self.bind(arguments)
        uses = _uses(self.instructions, self.fetches)
        for instruction in self.instructions:
            if later := instruction.execute(values, environment, may_wait):
                return later
            _release(instruction, values, uses)
        return read(self.fetches, values, environment)

    def bind(self, arguments: Sequence[Any]) -> Values:
        values: Values = {Edge(edge.node, CONTROL): True for edge in self.feeds}
        return values | dict(zip(self.feeds, arguments, strict=True))


def read(edges: Sequence[Edge], values: Values, environment: Environment) -> list[Any]:
    found = [environment.constant(e.node) if e.port == WEIGHT else values[e] for e in edges]
    if SizeArray in map(type, found):
        return [usable(value) if type(value) is SizeArray else value for value in found]
    return found


def run_instructions(
    instructions: Sequence[Instruction],
    values: Values,
    keep: Collection[Edge],
    environment: Environment,
) -> tuple[list[Instruction], list[Instruction]]:
    """Run `instructions`, updating `values`, in which the edges of `keep` survive.

    Within a capture, an instruction that needs the value of a stand-in is left out. The result is
    those blocked instructions, and the ones that wait for them.
    """
    uses = _uses(instructions, keep)
    blocked, waiting = [], []
    for instruction in instructions:
        # Reading a branch's condition back costs less than computing both of its sides.
        is_undecided = instruction.selector and is_stand_in(values.get(instruction.selector))
        if not instruction.reads <= values.keys():
            waiting.append(instruction)
        elif is_undecided or instruction.execute(values, environment, True):
            blocked.append(instruction)
        else:
            _release(instruction, values, uses)
    return blocked, waiting


def _uses(instructions: Sequence[Instruction], keep: Collection[Edge]) -> Counter[Edge]:
    return Counter([*keep, *(edge for item in instructions for edge in item.reads)])


def _release(instruction: Instruction, values: Values, uses: Counter[Edge]) -> None:
    for edge in instruction.reads:
        uses[edge] -= 1
        if not uses[edge]:
            del values[edge]
