"""Writes files so that a reader finds the old content or the new, whole, at every moment.

Writers of one file take turns, across threads and processes. Their hidden working files have
fixed names, so whatever a killed writer leaves is reused and removed by the next one.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import DTypeError

Content = bytes | memoryview

_LONGEST_PATH = 4096
_LONGEST_NAME = 240  # bytes; with an ending, a longer one would pass the 255 that systems allow


def as_path(path: str | bytes | os.PathLike[str]) -> Path:
    """Expand `~`. Unlike `Path.expanduser`, this leaves an unknown `~user` as it is."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise DTypeError(f"expected a path, got {type(path).__name__}")
    text = os.fsdecode(path)
    if (
        len(text) > _LONGEST_PATH
        or "\0" in text
        or (isinstance(path, bytes) and not text.isprintable())
    ):
        raise DTypeError(
            f"expected a path, got {len(text):,} characters of data; write them to a file first"
        )
    return Path(os.path.expanduser(text))


def real_path(path: Path) -> Path:
    """Follow links. Unlike `Path.resolve`, this does not raise for a link to itself."""
    return Path(os.path.realpath(path))


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """Open a stream whose content replaces `file` if the block ends without an error."""
    if file.exists() and not file.is_file():  # a pipe or a device must not be replaced
        with file.open("wb") as stream:
            yield stream
        return
    file = real_path(file)
    with _locked(file), _staged(file, _hidden(file, "tmp")) as stream:
        yield stream


def replace_with_parts(
    index: Path, content: Content, *, parts: Mapping[str, Content], part_name: str
) -> None:
    """Replace a file that names others beside it, as `model.json` names its shards.

    Each part's name must follow from its content, and match the regular expression `part_name`.
    Replacing `index` is then the one switch from old to new. Afterwards, parts of this write and
    of earlier ones are removed, unless `index` or a copy of it in the folder names them.
    """
    index.parent.mkdir(parents=True, exist_ok=True)
    scratch, journal = _hidden(index, "tmp"), _hidden(index, "parts")
    pattern = re.compile(part_name.encode())
    with _locked(index):
        try:
            # The journal tells the next writer what to tidy, should this one be killed.
            names = sorted({*parts, *_names_in(index, pattern)})
            with journal.open("a", encoding="utf-8") as notes:
                print("", *names, sep="\n", file=notes)
            for name, data in [*parts.items(), (index.name, content)]:
                with _staged(index.with_name(name), scratch) as stream:
                    stream.write(data)
        finally:
            with suppress(OSError):  # a file that cannot be read might name any part: keep all
                _remove_unused(index, _names_in(journal, pattern), pattern)
                journal.unlink()


def _remove_unused(index: Path, names: set[str], pattern: re.Pattern[bytes]) -> None:
    unused = names - _names_in(index, pattern)
    for file in list(index.parent.iterdir()) if unused else ():
        is_alike = index.suffix.lower() in file.name.lower()  # backup.json, model.json.old
        if is_alike and file != _hidden(index, "parts") and not file.is_dir():
            unused -= _names_in(file, pattern)
    for name in unused:
        index.with_name(name).unlink(missing_ok=True)


def _names_in(file: Path, pattern: re.Pattern[bytes]) -> set[str]:
    """Search the bytes, so that a damaged file, or one saved as UTF-16, still counts."""
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        return set()
    return {match[0].decode() for match in pattern.finditer(data.replace(b"\0", b""))}


def _hidden(file: Path, purpose: str) -> Path:
    name = file.name
    if len(encoded := os.fsencode(name)) > _LONGEST_NAME:
        name = hashlib.sha256(encoded).hexdigest()
    return file.with_name(f".{name}.{purpose}")


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    from filelock import FileLock  # slow to import, and most programs never write

    lock = _hidden(file, "lock")
    with FileLock(lock):
        try:
            yield
        finally:
            # Safe while it is held: a waiter that gets a deleted lock starts again. Windows
            # refuses to delete an open file, and there filelock does it.
            with suppress(OSError):
                lock.unlink()


@contextmanager
def _staged(file: Path, scratch: Path) -> Iterator[BinaryIO]:
    try:
        scratch.unlink(missing_ok=True)
        with scratch.open("x+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if file.is_file() and not file.is_symlink():
            with suppress(OSError):  # some file systems have no permissions
                shutil.copymode(file, scratch)
        scratch.replace(file)
    finally:
        scratch.unlink(missing_ok=True)
