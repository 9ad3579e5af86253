"""A model that gives a picture for a picture, with its layouts and sizes found by trials."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from ... import ops
from ...common.dtypes import FLOAT32, REAL
from ...common.errors import ArgumentError, CaptureError, DTypeError, ModelError
from ...common.levels import Levels
from ...common.picture_axes import result_layout
from ...common.shapes import Shape
from ...common.trees import tree_leaves
from ...engine import Tensor, tensor
from ...engine.traces import Tracer
from ...models import InputSpec, Model
from .inputs import NoPictureError, PictureInput, rearranged

Sides = tuple[int, int]  # height and width

SIZE_ERRORS = (ArgumentError, ModelError)  # how a model refuses a size
# A free side is tried at two and at three times one of these, which suit the usual strides and
# patches. The first that the model takes is used.
_TRIAL_UNITS = (128, 96, 112, 80, 32)
_SMALLEST_SCALE = Fraction(1, 8)  # anything smaller is taken for scores, and not for a picture


class Network:
    """Maps [1, height, width, channels] in 0..1 to the model's own values, laid out likewise."""

    def __init__(
        self, source: Any, output: str | None, levels: Levels, channels_first: bool | None
    ) -> None:
        self._call, spec = _function_of(source, output)
        if channels_first is None:
            channels_first = isinstance(source, Model) and source.format == "onnx"
        self.input = PictureInput.of(spec, levels, channels_first)
        self.fixed = self.input.height, self.input.width
        self.unit, result = self._first_trial()
        layout = result_layout(result.shape, self.input.layout)
        sizes = dict(zip(layout or "", result.shape, strict=False))
        self.trial = self.sides_near(2 * self.unit)
        scales = [Fraction(sizes.get(a, 0), side) for a, side in zip("hw", self.trial, strict=True)]
        is_alike = min(scales) >= max(_SMALLEST_SCALE, max(scales) / 2)
        if not layout or not is_alike or result.dtype not in REAL:
            raise NoPictureError(
                f"the model gives {result.dtype} of shape {result.shape} for a picture of "
                f"{self.trial[0]} x {self.trial[1]}, and that is no picture"
            )
        self.layout, self.dtype = layout, result.dtype
        self.channels, self.trial_result = sizes.get("c", 1), (sizes["h"], sizes["w"])

    def __call__(self, pixels: Tensor) -> Tensor:
        result: Tensor = rearranged(self._result(pixels), self.layout, "nhwc")
        return result

    def shape_for(self, sides: Sides) -> Shape:
        return (1, *sides, self.input.channels)

    def sides_near(self, free: int) -> Sides:
        return self.input.height or free, self.input.width or free

    def result_sides(self, sides: Sides) -> Sides:
        shape = self._traced(sides).shape
        return shape[self.layout.index("h")], shape[self.layout.index("w")]

    def _result(self, pixels: Tensor) -> Tensor:
        results = tree_leaves(self._call(self.input.filled_from(pixels)))
        if len(results) != 1:
            raise NoPictureError(f"the function gives {len(results)} results, not one picture")
        return tensor(results[0])

    def _first_trial(self) -> tuple[int, Tensor]:
        errors = []
        for unit in _TRIAL_UNITS[: 1 if all(self.fixed) else None]:
            try:
                return unit, self._traced(self.sides_near(2 * unit))
            except NoPictureError:
                raise
            except SIZE_ERRORS as error:
                errors.append(error)
        raise NoPictureError(f"the model fails on a blank picture: {errors[0]}")

    def _traced(self, sides: Sides) -> Tensor:
        """A result, for its shape and dtype. Only a model that needs its values runs for this."""
        shape, tracer = self.shape_for(sides), Tracer("Filter")
        try:
            return tracer.follow(self._result, tracer.blank(shape, FLOAT32))
        except CaptureError:
            return self._result(ops.fill(shape, 0.5))


def _function_of(source: Any, output: str | None) -> tuple[Callable[[Tensor], Any], InputSpec]:
    if not isinstance(source, Model):
        if not callable(source) or hasattr(source, "state_dict"):
            raise DTypeError(
                f"expected a model or a function, got {type(source).__name__}; open a model's file "
                "with load_model, and convert a PyTorch module with from_torch"
            )
        if output is not None:
            raise ArgumentError("`output` is for models; a function's output is what it returns")
        return source, InputSpec("picture", None, FLOAT32)
    if len(source.inputs) != 1:
        wanted = " and ".join(map(str, source.inputs)) or "no inputs"
        raise NoPictureError(f"the model must take one picture, but it takes {wanted}")
    if output is None and len(source.outputs) != 1:
        raise NoPictureError(f"the model has the outputs {source.outputs}; choose one as `output`")
    return lambda x: source.predict(x, output), source.inputs[0]
