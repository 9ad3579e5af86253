"""Writes the arithmetic on sizes and places, which a shader does once it has a video."""

from __future__ import annotations

from ...tiling.tracing import Refusal
from .fitting import Measure
from .routes import Route, Step

_COORDINATES = "yx"


def size_directive(length: Measure, side: str, shelves: int = 1) -> str:
    """A pass's WIDTH or HEIGHT, in mpv's reverse Polish notation."""
    if (stairs := length.as_stairs()) is None:
        raise Refusal("the size of one of its pictures follows the video's too irregularly")
    rise, shift, run, base = stairs
    text = f"{side} {shift} +" if shift else side
    text = f"{text} {text} {run} % - {run} /" if run > 1 else text
    text += f" {rise} *" if rise != 1 else ""
    text += f" {abs(base)} {'-+'[base > 0]}" if base else ""
    return f"{text} {shelves} *" if shelves > 1 else text


class Places:
    """The whole numbers that one pass needs. Each is declared once, in `statements`.

    `ruler` is a texture of the video's size.
    """

    def __init__(self, extent: tuple[Measure, Measure], shelves: int, ruler: str) -> None:
        self.statements: list[str] = []
        self._extent, self._shelves, self._ruler = extent, shelves, ruler
        self._names: dict[str, str] = {}
        if shelves > 1:
            self._start()

    def are_those_of(self, extent: tuple[Measure, Measure]) -> bool:
        """Whether a texture of that extent lies pixel on pixel under the pass's own."""
        return self._shelves == 1 and extent == self._extent

    def follow(self, route: Route) -> tuple[str, str, str]:
        """The row and the column that this pixel reads, and factors that are 0 in zero padding."""
        self._start()
        found, mask = [], ""
        for direction, steps in enumerate(route):
            place = f"pixel.{_COORDINATES[direction]}"
            for step in reversed(steps):
                numerator, over = self._quotient(place, step, direction)
                place = self._named(numerator if over == "1" else f"floorDiv({numerator}, {over})")
                if step.edge != "unreached":
                    operands = f"({place}, {self.number(step.limit, direction)})"
                    if step.edge == "zero":
                        mask += self._named(f"isInside{operands}", "float") + " * "
                    else:
                        place = self._named(f"{step.edge}Place{operands}")
            found.append(place)
        return found[0], found[1], mask

    def remainders(self, route: Route) -> str:
        """For a route of one step each way, the fractions that its divisions drop."""
        self._start()
        return ", ".join(
            "dropped({}, {})".format(*self._quotient(f"pixel.{_COORDINATES[way]}", step, way))
            for way, (step,) in enumerate(route)
        )

    def number(self, measure: Measure, direction: int) -> str:
        side, period = f"video.{_COORDINATES[direction]}", len(measure.values)
        if (stairs := measure.as_stairs()) is None:
            table = f"int[]({', '.join(map(str, measure.values))})[{side} % {period}]"
            return self._named(f"{side} / {period} * {measure.growth} + {table}")
        rise, shift, run, base = stairs
        if not rise:
            return str(base)
        text = f"({side} + {shift})" if shift else side
        return self._named(_linear(f"{text} / {run}" if run > 1 else text, str(rise), str(base)))

    def _quotient(self, place: str, step: Step, direction: int) -> tuple[str, str]:
        times, plus, over = (self.number(n, direction) for n in (step.times, step.plus, step.over))
        return _linear(place, times, plus), over

    def _start(self) -> None:
        """Declare `video`, its size, and `pixel`, this pixel's place on its shelf."""
        if self.statements:
            return
        self.statements.append(f"ivec2 video = ivec2({self._ruler}_size + 0.5);")
        rows, columns = (self.number(length, way) for way, length in enumerate(self._extent))
        size = f"vec2({columns}, {_linear(rows, str(self._shelves), '0')})"
        self.statements.append(f"ivec2 pixel = ivec2({self._ruler}_pos * {size});")
        if self._shelves > 1:
            self.statements += [f"int shelf = pixel.y / {rows};", f"pixel.y -= shelf * {rows};"]

    def _named(self, value: str, kind: str = "int") -> str:
        if " " not in value:
            return value
        if value not in self._names:
            self._names[value] = f"{kind[0]}{len(self._names)}"
            self.statements.append(f"{kind} {self._names[value]} = {value};")
        return self._names[value]


def _linear(variable: str, times: str, plus: str) -> str:
    text = variable if times == "1" else f"{variable} * {times}"
    return text if plus == "0" else f"{text} + {plus}".replace("+ -", "- ")
