"""Finds the pictures among many files and folders, and gives each its place in another folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image

from ...common.errors import ArgumentError
from ...common.files import real_path
from ..video import CONTAINERS, is_video

# Pillow has a name for these, but they hold data, documents or video.
_NO_PICTURES = ("BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "PDF", "WMF")
# These are pictures that Pillow cannot read, so they must be reported and not passed over.
_OTHER_PICTURES = (".heic", ".heif", ".hif", ".jxl", ".exr", ".hdr", ".cr3", ".orf", ".raf", ".rw2")
# Results stay in these formats. Others cannot be written, or limit the size, as icons do.
_KEPT = {"AVIF", "BMP", "DDS", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TGA", "TIFF", "WEBP"}


def is_picture(file: Path) -> bool:
    """By its suffix or, if it has no known one, by its content."""
    kind = Image.registered_extensions().get(file.suffix.lower())
    if kind is None and file.suffix.lower() not in _OTHER_PICTURES:
        try:
            with Image.open(file) as image:
                kind = image.format
        except (OSError, ValueError, Image.DecompressionBombError):
            return False
    return kind not in _NO_PICTURES


def files_in(folder: Path, skipped: Path | None = None) -> Iterator[Path]:
    """In order, with those of the folders within, and without hidden ones."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        shown = sorted(name for name in folders if name[0] != ".")
        folders[:] = [name for name in shown if real_path(Path(parent, name)) != skipped]
        files = (Path(parent, name) for name in sorted(names) if name[0] != ".")
        yield from (file for file in files if file.is_file() or file.is_symlink())


def plan_jobs(sources: Iterable[Path], folder: Path, suffix: str | None) -> dict[Path, Path]:
    """Each input's result. A video counts only where it is named, and not within a folder."""
    jobs: dict[Path, Path] = {}
    for source in sources:
        if source.is_dir():
            files = filter(is_picture, files_in(source, skipped=real_path(folder)))
            jobs |= {file: folder / _renamed(file.relative_to(source), suffix) for file in files}
        elif is_video(source) or not source.is_file() or is_picture(source):
            jobs[source] = folder / _renamed(Path(source.name), suffix)
    if not jobs:
        raise ArgumentError("there is no picture among the inputs")
    check_inputs_survive(jobs, jobs.values())
    owners: dict[str, Path] = {}
    for source, out in jobs.items():  # many file systems ignore case
        if (other := owners.setdefault(str(out).casefold(), source)) != source:
            raise ArgumentError(f"{other} and {source} would both be written to {out}; rename one")
    return jobs


def check_inputs_survive(inputs: Iterable[Path], outs: Iterable[Path]) -> None:
    """Under any name: links and spellings of one file count as that file."""
    identities = {_identity(file) for file in inputs if file.exists()}
    for out in outs:
        if out.exists() and _identity(out) in identities:
            raise ArgumentError(f"the result would overwrite the input {out}; write it elsewhere")


def _identity(file: Path) -> object:
    status = file.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else real_path(file)


def _renamed(file: Path, suffix: str | None) -> Path:
    if is_video(file):
        return file if file.suffix.lower() in CONTAINERS else file.with_suffix(".mkv")
    if suffix:
        return file.with_suffix(suffix)
    kind = Image.registered_extensions().get(file.suffix.lower())
    return file if kind in _KEPT and kind in Image.SAVE else file.with_name(f"{file.name}.png")
