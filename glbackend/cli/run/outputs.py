"""Describes a model's results, and saves them as arrays or as a picture."""

from __future__ import annotations

import argparse
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...common.dtypes import Array
from ...common.errors import ArgumentError
from ...common.files import replacing
from ...common.levels import Levels, as_pixel_range
from ...common.picture_axes import result_layout
from ...pictures import write_picture
from ...pictures.filtering.inputs import in_unit_range, rearranged, stretched_range, usual_range
from .._progress import report

_SHOWN_VALUES = 8
# What would let a name in an archive leave the folder that it is unpacked into, or reach a
# terminal: `..`, a root, a drive, backslashes and control codes. `%` is the escape itself.
_UNSAFE = re.compile(r"(?<![^/])\.(?=\.?/)|^/|:(?=/)|[%\\\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Tally:
    """Reports the files that fail while the others go on."""

    failures = 0

    def note_failure(self, file: Path, error: Exception) -> None:
        self.failures += 1
        cause = str(error) or "out of memory"
        report(cause if str(file) in cause else f"{file}: {cause}")

    @property
    def status(self) -> int:
        return int(self.failures > 0)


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
        raise ArgumentError(
            f"{out} can hold one result, not those of {runs} inputs; write a FOLDER/ or a .npz file"
        )
    if len(set(outputs)) > 1:
        raise ArgumentError(
            f"{out} can hold one output, and there are {list(outputs)}; "
            "choose one with --output, or write a .npz file"
        )


def save(
    out: Path,
    arrays: dict[str, Array],
    layout: str | None,
    levels: Levels,
    arguments: argparse.Namespace,
) -> None:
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
        picture = _as_picture(values, layout, levels, arguments.out_range)
        write_picture(out, picture, quality=arguments.quality)


def _unpickled(array: Array) -> Array:
    """Strings are held as objects, which NumPy would pickle."""
    return array.astype(bytes) if array.dtype.kind == "O" else array


def _as_picture(
    values: Array, given: str | None, levels: Levels, out_range: Sequence[float] | None
) -> Array:
    """`given` is the layout of the picture that went in, if one did."""
    if values.dtype.kind not in "fib":
        raise ArgumentError(f"values of dtype {values.dtype} are not a picture")
    if not (layout := result_layout(values.shape, given or "nhwc")):
        raise ArgumentError(f"values of shape {values.shape} are not a picture; write a .npy file")
    values = rearranged(values, layout, "hwc")
    usual = usual_range(values.dtype, values.shape[2], levels)
    return np.asarray(
        in_unit_range(values, as_pixel_range(out_range) or stretched_range(values, usual))
    )
