"""Traces a function of one picture, for `tiled` and `export_mpv`. Nothing is drawn."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..common.dtypes import DType
from ..common.errors import ArgumentError, CaptureError, GLBackendError
from ..common.shapes import Shape
from ..common.trees import flatten
from ..engine import Tensor, forms
from ..engine.calls import Call, as_list
from ..engine.state import Stack, run_with
from ..engine.tape import TensorInfo
from ..engine.traces import Trace, Tracer


class Refusal(ArgumentError):
    """The function does something that the reader of its trace cannot follow."""


class PictureTrace:
    """The calls that depend on the picture and that a result needs. Composite ones are expanded.

    Any other tensor in them is a constant. That has a value unless an enclosing `jit` makes it.
    With `simplest`, a call that declares an expansion is replaced by that too.
    """

    def __init__(
        self, function: Callable[[Tensor], Any], shape: Shape, dtype: DType, simplest: bool = False
    ) -> None:
        self._function, self._like = function, TensorInfo(0, shape, dtype)
        self._tracer = _PictureTracer(simplest)
        try:
            trace = self._trace(self._tracer)
        except CaptureError as error:
            raise Refusal(f"it cannot be traced ({error})") from None
        self.picture, self.results = trace.inputs[0], trace.results
        dependent = trace.reached(tensor is self.picture for tensor in trace.inputs)
        self.calls = [c for c in trace.calls if any(x.id in dependent for x in c.tensors)]
        if not all(result.id in dependent for result in self.results):
            raise Refusal("its result does not depend on the picture")

    @contextmanager
    def blaming(self, call: Call) -> Iterator[None]:
        """Make a refusal of `call` name the op, and the layer of a model, that it came from.

        The function runs again and that call fails, so that each of them adds its name.
        """
        try:
            yield
        except Refusal as error:
            tracer = _PictureTracer(self._tracer.simplest)
            tracer.failure = self._tracer.numbers[call.outputs[0].id], Refusal(str(error))
            try:
                self._trace(tracer)
            except GLBackendError as named:
                raise Refusal(str(named)) from named
            raise

    def _trace(self, tracer: Tracer) -> Trace:
        def results_of(pictures: list[Tensor]) -> list[Tensor]:
            results, self.structure = flatten(self._function(pictures[0]))
            if not results or not all(isinstance(result, Tensor) for result in results):
                raise Refusal("it does not return tensors")
            return results

        # Hidden from any gradient, so that what it makes of its weights has values.
        return run_with((), tracer.trace, results_of, [self._like])[0]


class _PictureTracer(Tracer):
    is_unlimited = True  # a picture may be too large for a tensor, which is why it is tiled

    def __init__(self, simplest: bool) -> None:
        super().__init__("a trace of a picture")
        self.simplest = simplest
        self.numbers: dict[int, int] = {}  # of the call that made each tensor
        self.failure: tuple[int, Refusal] | None = None

    def handle(self, call: Call, below: Stack) -> Any:
        number, result = len(self._calls), super().handle(call, below)
        if number == len(self._calls):  # its inputs were constants
            return result
        if self.failure and self.failure[0] == number:
            raise self.failure[1]
        recorded = self._calls[-1]
        self.numbers.update((output.id, number) for output in recorded.outputs)
        form = forms.form_of(recorded)
        if isinstance(form, forms.Verdict):  # each tile makes the check, and a shader cannot
            self._calls.pop()
        composite = form.expansion if form and form.expansion and self.simplest else form
        if not isinstance(composite, forms.Composite):
            return result
        made = run_with((*below, self), lambda: composite.expand(**call.inputs, **recorded.attrs))
        return as_list(made)[0] if isinstance(result, Tensor) else as_list(made)
