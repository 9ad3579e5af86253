"""Takes tracks through the trace of a function, and notes all that the function does."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ..common.shapes import Shape
from ..engine import Tensor
from ..engine.calls import Call
from ..engine.forms import Form, form_of
from .patterns import pattern_in, without_repeats
from .tracing import PictureTrace, Refusal
from .tracks import Track, Tracks, has_own_axis, reshaped

# A result's tracks, and the shape that they are stated for: its own, or a reshape of it.
Tracked = tuple[Tracks, Shape]
Rule = Callable[[Form | None, "Survey", Call], Tracked | list[Tracked]]


class Survey:
    """`periods` are the shifts of the picture, along each track, that merely shift the results."""

    def __init__(self, trace: PictureTrace, axes: Sequence[int], rule: Rule) -> None:
        self._trace, picture = trace, trace.picture
        self.size = tuple(picture.shape[axis] for axis in axes)
        self.periods = [1] * len(axes)
        self.shortest = [1] * len(axes)  # the fewest pixels that a tile may have
        largest = max((x.size for call in trace.calls for x in call.outputs), default=0)
        self.depth = largest / math.prod(self.size)  # the most values that it holds for a pixel
        # For each call, and then for the results, what must be the same at every size.
        self._facts: list[list[Any]] = []
        self._values = {picture.id: (tuple(map(Track, axes, self.size)), picture.shape)}
        self._numbers = {picture.id: 0}
        for call in trace.calls:
            with trace.blaming(call):
                self._follow(call, rule)
        self._facts.append([trace.structure, *(self._numbers[y.id] for y in trace.results)])
        self.results = [self.tracks(result) for result in trace.results]
        for tracks, result in zip(self.results, trace.results, strict=True):
            if not all(has_own_axis(track, tracks, result.shape) for track in tracks):
                raise Refusal(f"its result of shape {result.shape} has no rows and columns")

    def is_constant(self, value: Tensor) -> bool:
        return value.id not in self._values

    def tracks(
        self, value: Tensor, shape: Shape | None = None, *, mixed: Collection[int] = ()
    ) -> Tracks:
        """The tracks of `value`, or of `value` reshaped. The kernel mixes the axes in `mixed`."""
        if self.is_constant(value):
            raise Refusal("the picture is not its first operand")
        shape = value.shape if shape is None else shape
        tracks = reshaped(*self._values[value.id], shape)
        if any(track.axis in mixed for track in tracks):
            raise Refusal("it works along whole rows or columns")
        others = list(shape)
        for direction, (track, side) in enumerate(zip(tracks, self.size, strict=True)):
            self.repeats_every(1, track, direction)
            others[track.axis] //= track.places
            inner = [t.places for t in tracks if t.axis == track.axis and t.step < track.step]
            step = track.step // math.prod(inner)  # without the other track, if they share the axis
            self.note(track.axis, step, len(inner), track.scale, track.places - track.scale * side)
        self.note(others)
        return tracks

    def as_made(self, value: Tensor) -> Tracked:
        """The tracks of `value` before any reshapes, which may lose them and find them again."""
        return self._values[value.id]

    def changed(self, value: Tensor, change: Callable[[Track], Track | None]) -> Tracks:
        """Apply `change` to each track. It returns None for an axis that it leaves alone."""
        tracks, results = self.tracks(value), []
        for track in tracks:
            if (result := change(track)) and not has_own_axis(track, tracks, value.shape):
                raise Refusal("it works along an axis that holds more than rows or columns")
            results.append(result or track)
        return tuple(results)

    def aligned(self, operands: Sequence[tuple[Tensor, Shape]], *found: Tracks) -> Tracks:
        """The tracks of a result that combines its operands, so reshaped, place by place."""
        found += tuple(self.tracks(*item) for item in operands if not self.is_constant(item[0]))
        tracks = []
        for alike in zip(*found, strict=True):
            if len({track._replace(spoiled=(0, 0)) for track in alike}) > 1:
                raise Refusal("its operands come from different parts of the picture")
            before, after = map(max, zip(*(track.spoiled for track in alike), strict=True))
            tracks.append(alike[0]._replace(spoiled=(before, after)))
        for value, shape in operands:
            if self.is_constant(value):
                self._check_pattern(value, shape, tracks)
        return tuple(tracks)

    def weights(self, *values: Tensor) -> None:
        if not all(map(self.is_constant, values)):
            raise Refusal("its weights depend on the picture")
        self.note(*values)

    def note(self, *facts: Any) -> None:
        """A rule must note each setting and constant of its call that the tracks do not show."""
        self._facts[-1] += facts

    def repeats_every(self, places: int, track: Track, direction: int) -> None:
        """Tiles must start at multiples of that many places."""
        self.periods[direction] = math.lcm(
            self.periods[direction], (places / track.scale).numerator
        )

    def needs(self, places: int, track: Track, direction: int) -> None:
        """Tiles must be long enough for `track` to have that many places."""
        pixels = self.size[direction] - (track.places - places) / track.scale
        self.shortest[direction] = max(self.shortest[direction], math.ceil(pixels))

    def check_same(self, other: Survey) -> None:
        """Refuse a function that does something else at another size."""
        sizes = " and ".join(f"{columns} x {rows}" for rows, columns in (self.size, other.size))
        refusal = Refusal(f"what it does depends on the picture's size, as between {sizes}")
        for call, ours, theirs in zip(self._trace.calls, self._facts, other._facts, strict=False):
            if not _same(ours, theirs):
                with self._trace.blaming(call):
                    raise refusal
        if len(self._facts) != len(other._facts) or not _same(self._facts[-1], other._facts[-1]):
            raise refusal

    def _follow(self, call: Call, rule: Rule) -> None:
        self._facts.append([call.kernel.name, [self._numbers.get(x.id) for x in call.tensors]])
        made = rule(form_of(call), self, call)
        results = made if isinstance(made, list) else [made] * len(call.outputs)
        for output, (tracks, shape) in zip(call.outputs, results, strict=True):
            self._numbers[output.id] = len(self._numbers)
            if output.size:
                self._values[output.id] = tracks, shape
                self.note([(t.scale, t.spoiled) for t in tracks])

    def _check_pattern(self, constant: Tensor, shape: Shape, tracks: list[Track]) -> None:
        """A constant may repeat a short pattern, as a Bayer mask does. It may also differ near
        the picture's edges, as the counts of a padded average do, which spoils those places."""
        varies = Refusal(f"a constant of shape {constant.shape} varies across the picture")
        if not constant.storage.has_value:  # an enclosing jit has yet to compute it
            if any(shape[track.axis] > 1 for track in tracks):
                raise varies
            return
        values = without_repeats(constant.numpy().reshape(shape))
        for direction, track in enumerate(tracks):
            if values.shape[track.axis] == 1:
                continue
            rows = np.moveaxis(values, track.axis, 0)
            if (found := pattern_in(rows)) is None:
                raise varies
            length, before, after = found
            kept = [*range(before + length), *range(len(rows) - after, len(rows))]
            values = values.take(kept, track.axis)
            self.repeats_every(length // math.gcd(length, track.step), track, direction)
            self.needs(4 * max(found), track, direction)  # for a tile to show the pattern
            spoiled = max(track.spoiled[0], before), max(track.spoiled[1], after)
            tracks[direction] = track._replace(spoiled=spoiled)
        self.note(values)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        if a.storage is b.storage or not (a.storage.has_value and b.storage.has_value):
            return a.shape == b.shape
        a, b = a.numpy(), b.numpy()
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.array_equal(a, b, equal_nan=a.dtype.kind in "fc")
    if isinstance(a, dict) and isinstance(b, dict):
        a, b = sorted(a.items()), sorted(b.items())
    if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
        return len(a) == len(b) and all(map(_same, a, b))
    return type(a) is type(b) and bool(a == b or (a != a and b != b))
