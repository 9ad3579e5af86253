"""Describes a model's results, and saves them as arrays or as a picture."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...common.dtypes import FLOAT32, INT32, Array
from ...common.errors import ArgumentError
from ...common.files import replacing
from ...common.levels import as_levels
from ...pictures import write_picture
from .inputs import CHANNELS

_SHOWN_VALUES = 8
# What would let a name in an archive leave the folder that it is unpacked into, or reach a
# terminal: `..`, a root, a drive, backslashes and control codes. `%` is the escape itself.
_UNSAFE = re.compile(r"(?<![^/])\.(?=\.?/)|^/|:(?=/)|[%\\\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def summarize(values: Array) -> str:
    text = f"shape {values.shape}, {values.dtype}"
    if values.size <= _SHOWN_VALUES or values.dtype.kind not in "fib":
        shown = np.array2string(
            values.ravel(), max_line_width=200, precision=5, separator=", ", threshold=_SHOWN_VALUES
        )
        return f"{text}, {shown}"
    return f"{text}, min {values.min():.5g}, mean {values.mean():.5g}, max {values.max():.5g}"


def check_room(out: Path, runs: int, outputs: Sequence[str]) -> None:
    """Refuse, before any work is done, a file that cannot hold all the results."""
    if out.suffix.lower() == ".npz":
        return
    if runs > 1:
        raise ArgumentError(f"{out} can hold one result, not those of {runs} inputs; write a .npz")
    if len(set(outputs)) > 1:
        raise ArgumentError(
            f"{out} can hold one output, and there are {list(outputs)}; "
            "choose one with --output, or write a .npz file"
        )


def save(out: Path, arrays: dict[str, Array], span: Sequence[float] | None) -> None:
    if out.suffix.lower() == ".npz":
        # np.savez takes names as keywords, so it cannot write an output called "file".
        with replacing(out) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                safe = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)
                with archive.open(f"{safe}.npy", "w", force_zip64=True) as stream:
                    np.save(stream, _unpickled(array))
        return
    (values,) = arrays.values()
    if out.suffix.lower() == ".npy":
        with replacing(out) as file:
            np.save(file, _unpickled(values))
    else:
        write_picture(out, _as_picture(values, span))


def _unpickled(array: Array) -> Array:
    """Strings are held as objects, which NumPy would pickle."""
    return array.astype(bytes) if array.dtype.kind == "O" else array


def _as_picture(values: Array, span: Sequence[float] | None) -> Array:
    values = values[0] if values.ndim > 2 and len(values) == 1 else values
    if values.dtype.kind not in "fib":
        raise ArgumentError(f"values of dtype {values.dtype} are not a picture")
    if values.ndim == 3 and values.shape[2] > 4 and len(values) in CHANNELS:
        values = values.transpose(1, 2, 0)
    # Whole numbers in colour are 8-bit pixels. In one channel they are more often a mask's classes.
    is_eight_bit = values.dtype.kind == "i" and values.shape[2:] in ((3,), (4,))
    low, high = as_levels(span).range_for(INT32 if is_eight_bit else FLOAT32)
    values = values.astype(np.float32, copy=False)
    finite = np.isfinite(values)
    least, most = (
        values.min(initial=np.inf, where=finite),
        values.max(initial=-np.inf, where=finite),
    )
    # Filters overshoot a little. Masks and depth maps have ranges of their own, so stretch those.
    margin = abs(high - low)
    if least < min(low, high) - margin or most > max(low, high) + margin:
        low, high = min(least, 0), most if most > least else least + 1
    values -= low  # in place, since an enlarged picture can be huge
    values /= (high - low) or 1
    return values
