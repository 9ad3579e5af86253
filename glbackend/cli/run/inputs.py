"""Matches files to a model's inputs, and reads them: pictures, .npy files and .npz files."""

from __future__ import annotations

import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...common.dtypes import Array
from ...common.errors import ArgumentError
from ...common.files import as_path
from ...common.levels import Levels
from ...models import InputSpec
from ...pictures import read_picture
from ...pictures.filtering.inputs import NoPictureError, PictureInput
from ...pictures.filtering.jobs import files_in, is_picture

ARRAY_SUFFIXES = (".npy", ".npz")

# NumPy reads a header as a Python literal, so a damaged one fails in the ways that source does.
_DAMAGED_HEADER = (ValueError, TypeError, SyntaxError, OverflowError, tokenize.TokenError)
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)

Files = dict[InputSpec, Path]


class Fitting(NamedTuple):
    """How a picture becomes an input. None leaves the choice to the input's shape and dtype."""

    size: tuple[int, int] | None
    levels: Levels
    crops: bool
    channels_first: bool  # where the input's shape leaves that open


def assign_files(specs: Sequence[InputSpec], words: list[str]) -> list[Files]:
    """One dict for each prediction: a model with one input runs on each file in turn."""
    by_name = {spec.name: spec for spec in specs}
    parts = [word.partition("=") for word in words]
    given = [
        (by_name[name], as_path(file)) if file and name in by_name else (None, as_path(word))
        for word, (name, _, file) in zip(words, parts, strict=True)
    ]
    if len(specs) == 1:
        return [{specs[0]: file} for _, file in given]
    files = {spec: file for spec, file in given if spec}
    unnamed = [file for spec, file in given if not spec]
    rest = [spec for spec in specs if spec not in files]
    if len(unnamed) == 1 < len(rest) and unnamed[0].suffix.lower() == ".npz":
        return [files | dict.fromkeys(rest, unnamed[0])]
    if not len(given) == len(files) + len(unnamed) == len(specs):
        wanted = " and ".join(map(str, specs)) or "no inputs"
        raise ArgumentError(f"the model takes {wanted}; got {', '.join(words)}")
    return [files | dict(zip(rest, unnamed, strict=True))]


def with_folders_opened(runs: list[Files]) -> list[Files]:
    """For a model with one input, a folder stands for the pictures within it."""
    opened: list[Files] = []
    for files in runs:
        if len(files) != 1:
            return runs
        ((spec, path),) = files.items()
        found = list(filter(is_picture, files_in(path))) if path.is_dir() else [path]
        if not found:
            raise ArgumentError(f"there is no picture in the folder {path}")
        opened += [{spec: file} for file in found]
    return opened


def read_inputs(files: Files, fitting: Fitting) -> dict[str, Array]:
    inputs = {}
    for spec, file in files.items():
        if file.suffix.lower() not in ARRAY_SUFFIXES:
            inputs[spec.name] = _read_pixels(file, spec, fitting)
            continue
        array = _read_array(file, spec.name, is_shared=list(files.values()).count(file) > 1)
        lacks_batch = spec.shape and array.ndim == len(spec.shape) - 1
        inputs[spec.name] = array[None] if lacks_batch else array
    return inputs


def _read_array(file: Path, name: str, *, is_shared: bool) -> Array:
    """From an archive, take the array called `name`, or the only one. Nothing is unpickled."""
    if not zipfile.is_zipfile(file):
        with _decoding(file):
            return np.asarray(np.lib.format.open_memmap(file, mode="r"))
    with _decoding(file), np.load(file) as archive:
        names = archive.files
        if name in names or (len(names) == 1 and not is_shared):
            return np.asarray(archive[name if name in names else names[0]])
    raise ArgumentError(f"{file} has no array named {name!r}; it holds {names}")


@contextmanager
def _decoding(file: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGED_HEADER, *_DAMAGED_ARCHIVE) as error:
        raise ArgumentError(f"cannot read the array {file}: {error}") from None


def _read_pixels(file: Path, spec: InputSpec, fitting: Fitting) -> Array:
    try:
        taken = PictureInput.of(spec, fitting.levels, fitting.channels_first)
    except NoPictureError as error:
        raise ArgumentError(f"{error}; give a .npy file") from None
    size, fixed = fitting.size, (taken.height, taken.width)
    if size and any(side not in (None, given) for side, given in zip(fixed, size, strict=True)):
        raise ArgumentError(f"the model takes {spec}; got --size {size[0]}x{size[1]}")
    if size is None and any(fixed):
        height, width = (0, 0) if all(fixed) else read_picture(file, 1).shape[:2]
        size = taken.height or height, taken.width or width
    pixels = read_picture(file, taken.channels, size, crop=fitting.crops)
    return np.asarray(taken.filled_from(pixels[None]))
