"""The forms of kernels: what a call does to the axes of its inputs.

A kernel declares one when it is registered, or a function that gives one for each call. `vmap`,
`tiled` and the mpv export have a rule for each form, and know no kernel by name.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from ..common.shapes import Shape, as_axes
from ..common.windows import Geometry


@dataclass(frozen=True)
class Form:
    # The same in simpler kernels, for a reader that must know what is computed, and not only where.
    expansion: Composite | None = field(default=None, kw_only=True)


def form_of(call: Any) -> Form | None:
    """The form of a call in a trace. A user's kernel has none."""
    form = call.kernel.form
    return form(call) if callable(form) else form  # type: ignore[no-any-return]


def name_of(call: Any) -> str:
    """What to call a call's kernel in a message."""
    return f"the {'program' if 'work' in call.attrs else 'kernel'} {call.kernel.name}"


@dataclass(frozen=True)
class Composite(Form):
    """The same as `expand(**inputs, **attrs)`, which calls other kernels."""

    expand: Callable[..., Any]


@dataclass(frozen=True)
class Verdict(Form):
    """A check. It looks at every element, and has no output."""


@dataclass(frozen=True)
class Elementwise(Form):
    """Each element follows from those at the same place, once the inputs are broadcast."""

    whole: tuple[str, ...] = ()  # the inputs that must have the output's own shape
    shape_attr: str | None = None  # a further shape to broadcast against


# Along axes


@dataclass(frozen=True)
class AlongAxes(Form):
    """Mixes or moves elements along the axes that `attr` names, and leaves the others alone."""

    attr: str

    def axes(self, call: Any) -> tuple[int, ...]:
        return as_axes(call.attrs[self.attr], call.tensors[0].ndim)


@dataclass(frozen=True)
class Reduction(AlongAxes):
    """Those axes shrink to one element, or disappear."""

    combine: str | None = None  # the elementwise kernel that does this to two elements


@dataclass(frozen=True)
class Join(AlongAxes):
    """The inputs lie side by side along that axis of the output, which may be a new one."""

    def axes(self, call: Any) -> tuple[int, ...]:
        return as_axes(call.attrs[self.attr], call.outputs[0].ndim)

    def parts(self, call: Any) -> list[tuple[Any, Shape]]:
        """The inputs that are not empty, each with its shape in the output."""
        (axis,), rank = self.axes(call), call.outputs[0].ndim
        return [
            (x, (*x.shape[:axis], *[1] * (rank - x.ndim), *x.shape[axis:]))
            for x in call.tensors
            if x.size
        ]


@dataclass(frozen=True)
class LastAxes(Form):
    """Works on the last `count` axes. Any before them are a batch, the same in every input."""

    count: int = 1
    shared: tuple[str, ...] = ()  # inputs that may also lack the batch, and so serve all of it
    # What to do instead if one of those has a batch, where the kernel would not take that.
    otherwise: Composite | None = None
    batch_attr: str | None = None  # counts the batch's axes


@dataclass(frozen=True)
class FirstAxes(Form):
    """Works on the leading axes, and carries any further ones along."""


@dataclass(frozen=True)
class Blocks(FirstAxes):
    """Pads the axes after the first and moves blocks of them into it, or does the reverse."""

    to_batch: bool
    block: Shape
    margins: list[tuple[int, ...]]  # the padding, or what the reverse crops


# Moves


@dataclass(frozen=True)
class Reshaping(Form):
    """The same elements in the same order."""


@dataclass(frozen=True)
class Transposition(Form):
    """The input is reshaped to `split`, its axes are put in `order`, and it is reshaped again."""

    split: Shape
    order: tuple[int, ...]


@dataclass(frozen=True)
class Slices(Form):
    """For each output, the coordinates that it keeps on each axis of the input."""

    ranges: list[list[range]]


@dataclass(frozen=True)
class Padded(Form):
    """Adds (before, after) elements to each axis, as the attr `paddings` says."""

    pairs: list[tuple[int, ...]]
    mirror: Literal["reflect", "symmetric"] | None = None
    value: Any = 0  # of the new elements, without a mirror


@dataclass(frozen=True)
class Repeated(Form):
    """Repeats each axis as often as the attr `reps` says."""

    counts: tuple[int, ...]


# Pictures and windows


@dataclass(frozen=True)
class LeadingBatch(Form):
    """The first axis of every input and output is a batch."""

    # An output that holds flat indices into the first input, whose batch they may count.
    index_output: int | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class PerChannel(Form):
    """The last axis of every input and output is the channels, which never mix."""


@dataclass(frozen=True)
class Sliding(Form):
    """A window slides over a batch of pictures."""

    window: Geometry
    channels_first: bool

    @property
    def spatial_axes(self) -> tuple[int, ...]:
        first = 2 if self.channels_first else 1
        return tuple(range(first, first + len(self.window.strides)))

    @property
    def channel_axis(self) -> int:
        return 1 if self.channels_first else len(self.window.strides) + 1


@dataclass(frozen=True)
class Pool(LeadingBatch, Sliding):
    """The maximum or the mean of each window, in which padding does not count."""

    is_maximum: bool


@dataclass(frozen=True)
class Morphology(PerChannel, Sliding):
    """The maximum of each window, once a filter is added to it."""


@dataclass(frozen=True)
class Resize(LeadingBatch):
    """Resizes axes 1 and 2. A new place reads `reach` old ones to each side of those it covers.

    If it is a plain nearest, linear or cubic resize that repeats the edge, `ratio(old, new)` gives
    (a, b, c) for an axis of those lengths, such that new place p lies at (p * a + b) / c.
    """

    reach: int
    ratio: Callable[[int, int], tuple[int, int, int]] | None = None
    widens: bool = False  # its reach grows as the picture shrinks


@dataclass(frozen=True)
class Convolution(Sliding):
    """One of the three kernels that relate an image, a filter and their result.

    `grouped` is the kernel of the same role that takes a number of `groups`.
    """

    role: str  # what it computes: "result", "image" or "filter"
    grouped: str
    groups: int


@dataclass(frozen=True)
class Crops(Form):
    """Samples boxes, each from the picture of a batch that its index names."""


# Products


@dataclass(frozen=True)
class MatrixProduct(Form):
    """Multiplies the last two axes of `a` and `b`, and broadcasts the others."""


@dataclass(frozen=True)
class Contraction(Form):
    """An einsum, with a letter for each axis of the inputs once they have these `shapes`."""

    terms: list[str]
    shapes: list[Shape]
    output: str


# Indices


@dataclass(frozen=True)
class Gathering(Form):
    """Picks along `axis` of `x`, whose first `batch_dims` axes pair up with those of `indices`."""

    axis: int
    batch_dims: int


@dataclass(frozen=True)
class Coordinates(Form):
    """Reads or writes where the last axis of `indices` points, on the leading axes of a tensor."""

    shape_attr: str | None = None  # gives that tensor's shape, if it is not an input


@dataclass(frozen=True)
class DynamicBlock(Form):
    """Reads a block of `x`, or replaces it with `update`, at the place that `starts` gives."""
