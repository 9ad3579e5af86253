"""Where a model's files lie: a folder, or a zip or tar archive, which is read in place.

A file's name is its path within the source, with forward slashes.
"""

from __future__ import annotations

import lzma
import os
import posixpath
import tarfile
import unicodedata
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple
from urllib.parse import unquote

from ..common.errors import ModelError
from ..common.files import real_path
from .wrong_files import START_BYTES, check_downloaded

_TAR_ENDINGS = (".tar", ".tar.gz", ".tgz")
_HUB_STORE = "blobs"
_ZIP_STARTS = (b"PK\3\4", b"PK\5\6")  # the second is that of an empty one
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)


class FileSource(ABC):
    is_archive = False

    @abstractmethod
    def names(self, beside: str = "") -> list[str]:
        """The files that could be the model, or else at least those in the folder of `beside`."""

    @abstractmethod
    def size(self, name: str) -> int: ...

    @abstractmethod
    def read(self, name: str, count: int | None = None) -> bytes:
        """The file's content, or its first `count` bytes."""

    @abstractmethod
    def _has(self, name: str) -> bool: ...

    def identity(self, name: str) -> Hashable:
        """Equal for two names of one file."""
        return name

    def version(self, name: str) -> Hashable:
        """Changes when the file is replaced."""
        return None

    def find(self, path: str, beside: str) -> str | None:
        """The file that `beside` refers to as `path`, if there is one.

        A path in a model is a URL, and may have been written where case does not matter.
        """
        spellings = [PureWindowsPath(text) for text in (path, unquote(path))]  # either separator
        if any(spelling.anchor or ".." in spelling.parts for spelling in spellings):
            raise _escapes(path)
        names = [posixpath.join(posixpath.dirname(beside), *s.parts) for s in spellings]
        found = [name for name in names if self._has(name)][:1]
        found = found or [n for n in self.names(names[1]) if _loosely(n) == _loosely(names[0])]
        if len(found) != 1:
            return None
        if not self._is_inside(found[0], beside):
            raise _escapes(path)
        return found[0]

    def _is_inside(self, name: str, beside: str) -> bool:
        return True


class Folder(FileSource):
    def __init__(self, path: Path) -> None:
        self._path = path

    def names(self, beside: str = "") -> list[str]:
        folder = self._path / posixpath.dirname(beside)
        entries = (
            [e for e in folder.iterdir() if _is_shown(e.name)] if os.path.isdir(folder) else []
        )
        if not beside and len(entries) == 1 and entries[0].is_dir():  # as unpacking leaves it
            return self.names(f"{entries[0].name}/")
        return sorted(e.relative_to(self._path).as_posix() for e in entries if e.is_file())

    def size(self, name: str) -> int:
        return (self._path / name).stat().st_size

    def read(self, name: str, count: int | None = None) -> bytes:
        with (self._path / name).open("rb") as stream:
            return stream.read(count)

    def identity(self, name: str) -> Hashable:
        return real_path(self._path / name)

    def version(self, name: str) -> Hashable:
        status = (self._path / name).stat()
        return status.st_ino, status.st_mtime_ns

    def _has(self, name: str) -> bool:
        return os.path.isfile(self._path / name)

    def _is_inside(self, name: str, beside: str) -> bool:
        document = self._path / beside
        folders = [real_path(document.parent), real_path(document).parent]
        # Download caches keep each file as a link into one store, the model's own file included.
        # Hugging Face's has a store for each model, whose large files link on into a shared one.
        if document.is_symlink():
            store = real_path((document.parent / document.readlink()).parent)
            if store.name == _HUB_STORE:
                folders += [store, real_path(store.parent.parent / _HUB_STORE)]
        return any(map(real_path(self._path / name).is_relative_to, folders))


class _Member(NamedTuple):
    size: int
    open: Callable[[], IO[bytes] | None]


class Archive(FileSource):
    is_archive = True

    def __init__(self, members: Mapping[str, _Member]) -> None:
        tidy = {posixpath.normpath(name.replace("\\", "/")): m for name, m in members.items()}
        self._members = {n: m for n, m in tidy.items() if all(map(_is_shown, n.split("/")))}

    def names(self, beside: str = "") -> list[str]:
        return sorted(self._members)

    def size(self, name: str) -> int:
        return self._members[name].size

    def read(self, name: str, count: int | None = None) -> bytes:
        member = self._members[name]
        with _unpacking():
            stream = member.open()
            assert stream, "only regular files are members"
            with stream:  # never more than is declared, since that is what limits apply to
                return stream.read(member.size if count is None else count)

    def _has(self, name: str) -> bool:
        return name in self._members


@contextmanager
def open_source(path: Path) -> Iterator[tuple[FileSource, str | None]]:
    """Yield the source that `path` is or lies in, and the name of `path` in the latter case."""
    if path.is_dir():
        yield Folder(path), None
    elif not path.is_file():
        is_address = path.parts[:1] in [("http:",), ("https:",)]
        raise ModelError("download the model first" if is_address else "no such file or folder")
    elif (folder := Folder(path.parent)).read(path.name, 4) in _ZIP_STARTS:
        with _unpacking():
            zipped = zipfile.ZipFile(path)
        with zipped:
            yield Archive({i.filename: _zip_member(zipped, i) for i in _files_of(zipped)}), None
    elif path.name.lower().endswith(_TAR_ENDINGS):
        check_downloaded(folder.read(path.name, START_BYTES))
        with ExitStack() as stack:
            with _unpacking():
                tarred = stack.enter_context(tarfile.open(path))
                infos = [info for info in tarred if info.isfile()]
                while tarred.fileobj.read(1 << 20):  # gzip checks its checksum at the very end
                    pass
            yield Archive({info.name: _tar_member(tarred, info) for info in infos}), None
    else:
        yield folder, path.name


def _files_of(zipped: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [info for info in zipped.infolist() if not info.filename.endswith("/")]


def _zip_member(zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> _Member:
    return _Member(info.file_size, lambda: zipped.open(info))


def _tar_member(tarred: tarfile.TarFile, info: tarfile.TarInfo) -> _Member:
    return _Member(info.size, lambda: tarred.extractfile(info))


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, UnicodeDecodeError) as error:
        raise ModelError(f"the archive is damaged or cut short: {error}") from None
    except RuntimeError as error:  # a password, or an unknown method of compression
        raise ModelError(f"the archive cannot be read; unpack it first: {error}") from None


def _is_shown(name: str) -> bool:
    """macOS adds `._model.json` and `__MACOSX/` to archives and to foreign disks."""
    return not name.startswith(".") and name != "__MACOSX"


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", unquote(name)).casefold()


def _escapes(path: str) -> ModelError:
    return ModelError(f"the path {path} leaves the model's folder")
