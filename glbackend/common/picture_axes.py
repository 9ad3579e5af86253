"""Which axes of an array are a picture's rows, columns and channels.

A layout is a string with a letter for each axis: n for the batch, h, w and c. So "nchw" is a batch
of pictures with their channels first, and "hw" is one grey picture.
"""

from __future__ import annotations

from collections.abc import Sequence

CHANNEL_COUNTS = (1, 3, 4)  # grey, RGB and RGBA

Declared = Sequence[int | None]  # a shape, in which None is any size


def has_channels_first(shape: Declared, prefer_first: bool = False) -> bool:
    """Guess from the last three axes: the channels are at the end that has at most four places.

    `prefer_first` decides if both ends have, or if neither is known to.
    """
    first, last = (size is not None and size <= max(CHANNEL_COUNTS) for size in shape[-3::2])
    if first != last:
        return first
    return prefer_first and (first or shape[-3] is None)


def input_layout(shape: Declared, prefer_first: bool = False) -> str | None:
    """The layout of a model's input, or None if its rank is no picture's."""
    if len(shape) == 4:
        return "nchw" if has_channels_first(shape, prefer_first) else "nhwc"
    if len(shape) != 3:
        return None
    if shape[0] == 3 and has_channels_first(shape, prefer_first):
        return "chw"
    return "hwc" if shape[2] in CHANNEL_COUNTS else "nhw"


def result_layout(shape: Sequence[int], given: str) -> str | None:
    """The layout of a result, as one picture, for an input whose layout is `given`.

    The channels stay where the input has them, unless the shape rules that out.
    """
    choices = ["nchw", "nhw", "chw", "nhwc", "hwc", "hw"]
    if given.endswith("c"):
        choices = ["nhwc", "nhw", "hwc", "nchw", "chw", "hw"]
    for layout in (given, *choices):
        sizes = dict(zip(layout, shape, strict=False))
        is_one_picture = sizes.get("n", 1) == 1 and sizes.get("c", 1) in CHANNEL_COUNTS
        if len(layout) == len(shape) and is_one_picture and 0 not in shape:
            return layout
    return None
