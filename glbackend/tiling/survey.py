"""Takes tracks through a record of kernel calls. The rules for each kernel register here."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..common.dtypes import Array
from ..common.shapes import Shape
from ..engine import Tensor
from ..picture_calls import KernelCall, PictureRecord, Refusal, without_repeats
from .tracks import Track, Tracks, has_own_axis, reshaped

# A result's tracks, and the shape that they are stated for: its own, or a reshape of it.
Tracked = tuple[Tracks, Shape]
Rule = Callable[["Survey", KernelCall], Tracked | list[Tracked]]

RULES: dict[str, Rule] = {}

_LONGEST_PATTERN = 64  # in places; a constant with a longer period counts as varying


def rule(*kernels: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(kernels, function))
        return function

    return register


class Survey:
    """`periods` are the shifts of the picture, along each track, that merely shift the results."""

    def __init__(self, record: PictureRecord, axes: Sequence[int]) -> None:
        picture = record.picture
        self.size = tuple(picture.shape[axis] for axis in axes)
        self.periods = [1] * len(axes)
        self.shortest = [1] * len(axes)  # the fewest pixels that a tile may have
        largest = max(x.size for call in record.calls for x in call.outputs) if record.calls else 0
        self.depth = largest / math.prod(self.size)  # the most values that it holds for a pixel
        self._facts: list[tuple[str, Any]] = []  # what must be the same at every size
        self._values = {picture.storage: (tuple(map(Track, axes, self.size)), picture.shape)}
        for call in record.calls:
            self._kernel = call.kernel
            try:
                self._follow(call)
            except Refusal as error:
                raise Refusal(f"{call.kernel}: {error}") from None
        self.results = [self.tracks(result) for result in record.results]
        for tracks, result in zip(self.results, record.results, strict=True):
            if not all(has_own_axis(track, tracks, result.shape) for track in tracks):
                raise Refusal(f"its result of shape {result.shape} has no rows and columns")

    def is_constant(self, value: Tensor) -> bool:
        return value.storage not in self._values

    def tracks(
        self, value: Tensor, shape: Shape | None = None, *, mixed: Collection[int] = ()
    ) -> Tracks:
        """The tracks of `value`, or of `value` reshaped. The kernel mixes the axes in `mixed`."""
        if self.is_constant(value):
            raise Refusal("the picture is not its first operand")
        tracks = reshaped(*self._values[value.storage], value.shape if shape is None else shape)
        if any(track.axis in mixed for track in tracks):
            raise Refusal("it works along whole rows or columns")
        for direction, track in enumerate(tracks):
            self.repeats_every(1, track, direction)
        return tracks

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
                self._check_pattern(value.reshape(shape), tracks)
        return tuple(tracks)

    def weights(self, *values: Tensor) -> None:
        if not all(map(self.is_constant, values)):
            raise Refusal("its weights depend on the picture")
        for value in values:
            self.note(value)

    def note(self, fact: Any) -> None:
        self._facts.append((self._kernel, fact))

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
        ours, theirs = ([*survey._facts, ("it", None)] for survey in (self, other))
        for (kernel, fact), (other_kernel, other_fact) in zip(ours, theirs, strict=False):
            if kernel != other_kernel or not _same(fact, other_fact):
                raise Refusal(f"what {kernel} does depends on the picture's size")

    def _follow(self, call: KernelCall) -> None:
        if call.kernel not in RULES:
            raise Refusal("it is not known to be local")
        made = RULES[call.kernel](self, call)
        # Only a `size` may follow the picture's, and the tracks account for that.
        self.note([v for name, v in call.attrs.items() if isinstance(v, Real) and name != "size"])
        results = made if isinstance(made, list) else [made] * len(call.outputs)
        for output, (tracks, shape) in zip(call.outputs, results, strict=True):
            if output.size:
                self._values[output.storage] = tracks, shape
                pairs = zip(tracks, self.size, strict=True)
                self.note([(t.scale, t.spoiled, t.places - t.scale * n) for t, n in pairs])

    def _check_pattern(self, constant: Tensor, tracks: list[Track]) -> None:
        """A constant may repeat a short pattern, as a Bayer mask does. It may also differ near
        the picture's edges, as the counts of a padded average do, which spoils those places."""
        varies = Refusal(f"a constant of shape {constant.shape} varies across the picture")
        if not constant.storage.has_value:  # an enclosing jit has yet to compute it
            if any(constant.shape[track.axis] > 1 for track in tracks):
                raise varies
            return
        values = without_repeats(constant)
        for direction, track in enumerate(tracks):
            if values.shape[track.axis] == 1:
                continue
            rows = np.moveaxis(values, track.axis, 0)
            if (found := _pattern_in(rows)) is None:
                raise varies
            length, before, after = found
            kept = [*range(before + length), *range(len(rows) - after, len(rows))]
            values = values.take(kept, track.axis)
            self.repeats_every(length // math.gcd(length, track.step), track, direction)
            spoiled = max(track.spoiled[0], before), max(track.spoiled[1], after)
            tracks[direction] = track._replace(spoiled=spoiled)
        self.note(values)


def _pattern_in(rows: Array) -> tuple[int, int, int] | None:
    """The length of what repeats, and how many rows at each end do not take part."""
    most = min(_LONGEST_PATTERN, len(rows) // 4)
    for length in range(1, most + 1):
        repeats = np.isclose(rows[length:], rows[:-length], rtol=1e-6, atol=0)
        breaks = np.flatnonzero(~repeats.reshape(len(repeats), -1).all(axis=1))
        before = breaks[breaks < len(repeats) // 2].max(initial=-1) + 1
        after = len(repeats) - breaks[breaks >= len(repeats) // 2].min(initial=len(repeats))
        if max(before, after) <= most:
            return length, int(before), int(after)
    return None


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        if a.storage is b.storage or not (a.storage.has_value and b.storage.has_value):
            return a.shape == b.shape
        a, b = a.numpy(), b.numpy()
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.array_equal(a, b, equal_nan=True)
    return type(a) is type(b) and bool(a == b)
