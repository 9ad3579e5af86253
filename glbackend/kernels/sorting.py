"""TopK, which also serves whole sorts, and the search of sorted rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from ..common.dtypes import INT32, promote
from ..common.errors import ArgumentError
from ..common.shapes import Shape, Span, as_choice, as_int
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..engine.calls import Call
from ..glsl import Define, GPGPUProgram, Size, Uniform
from .joining import concat
from .primitives.elementwise import cast, fill
from .primitives.sort import SEARCH_STEPS, padded_length, sort_pairs
from .slicing import take_spans

# A sort pads short rows and pairs each element with its place, which takes up to eight times the
# input's memory. So it works on bands of rows, of at most this many pairs.
_MOST_SORTED = 2**25


@dataclass(frozen=True)
class TopProgram(GPGPUProgram):
    shader = "sorting/top.glsl"
    variable_names = ("pairs", "x")
    output_shape: Shape
    k: Size[int]
    row_length: Size[int]
    extent: Size[int]
    values: Define[bool] = False


@dataclass(frozen=True)
class SearchSortedProgram(GPGPUProgram):
    shader = "sorting/search.glsl"
    variable_names = ("sequence", "values")
    loop_steps = SEARCH_STEPS
    output_shape: Shape
    extent: Size[int]
    values_per_row: Size[int]
    right: Uniform[bool]


@register_kernel("TopK", form=forms.LastAxes())
def top_k(
    backend: Backend, x: Tensor, *, k: int = 1, sorted: bool = True, largest: bool = True
) -> list[Tensor]:
    """The result is in order whatever `sorted` says, since that costs nothing more."""
    if not x.ndim:
        raise ArgumentError("x must have at least one axis, got a scalar")
    *outer, extent = x.shape
    if (k := as_int(k, "k", minimum=0)) > extent:
        raise ArgumentError(f"k is {k}, but the last axis of {x.shape} has {extent} elements")
    shape = (*outer, k)
    if not math.prod(shape):
        return [fill(backend, shape, 0, dtype) for dtype in (x.dtype, INT32)]
    if extent == 1:
        return [x.read_as(shape), fill(backend, shape, 0, INT32)]
    rows = math.prod(outer)
    x, band = x.read_as((rows, extent)), max(1, _MOST_SORTED // padded_length(extent))
    if rows <= band:
        return [item.read_as(shape) for item in _top_of_rows(backend, x, k, largest)]
    bands = (Span(first, min(band, rows - first)) for first in range(0, rows, band))
    tops = [
        _top_of_rows(backend, take_spans(backend, x, [kept, Span(0, extent)]), k, largest)
        for kept in bands
    ]
    return [concat(backend, list(parts)).read_as(shape) for parts in zip(*tops, strict=True)]


def _top_of_rows(backend: Backend, x: Tensor, k: int, largest: bool) -> list[Tensor]:
    rows, extent = x.shape
    pairs = sort_pairs(backend, x, k, bool(largest))
    program = TopProgram((rows, k), k, pairs.shape[1], extent)
    return [
        backend.run_webgl_program(replace(program, values=True), [pairs, x], x.dtype),
        backend.run_webgl_program(program, [pairs, x], INT32),
    ]


def _search_form(call: Call) -> forms.Form:
    if call.inputs["sorted_sequence"].ndim > 1:
        return forms.LastAxes()

    def in_one_row(sorted_sequence: Tensor, values: Tensor, **attrs: Any) -> Any:
        rows = [item.reshape(1, item.size) for item in (sorted_sequence, values)]
        return run_kernel("SearchSorted", rows, attrs).reshape(values.shape)

    return forms.LastAxes(shared=("sorted_sequence",), otherwise=forms.Composite(in_one_row))


@register_kernel("SearchSorted", form=_search_form)
def search_sorted(
    backend: Backend, sorted_sequence: Tensor, values: Tensor, *, side: str = "left"
) -> Tensor:
    right = as_choice(side, "side", ("left", "right")) == "right"
    shape = sorted_sequence.shape
    if not shape or (len(shape) > 1 and shape[:-1] != values.shape[:-1]):
        raise ArgumentError(
            "sorted_sequence must be a vector, or match values in all but the last axis; "
            f"got shapes {shape} and {values.shape}"
        )
    per_row = values.size if len(shape) == 1 else values.shape[-1]
    common = promote(sorted_sequence.dtype, values.dtype)
    inputs = [cast(backend, item, common) for item in (sorted_sequence, values)]
    program = SearchSortedProgram(values.shape, shape[-1], per_row, right)
    return backend.run_webgl_program(program, inputs, INT32)
