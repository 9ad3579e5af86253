"""The check that commands make on a file to write, before they spend time on its content."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ..common.errors import ArgumentError


def check_destination(out: Path, *, inputs: Iterable[Path] = ()) -> None:
    if not out.parent.is_dir():
        raise ArgumentError(f"cannot write {out}: there is no such folder")
    if out.is_dir():
        raise ArgumentError(f"cannot write {out}: it is a folder")
    if out.exists() and any(file.exists() and file.samefile(out) for file in inputs):
        raise ArgumentError(f"--out would overwrite the input {out}")
