"""Resolves `#include`, drops unused library functions and remembers where each line is from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..common.errors import ShaderError

_PACKAGE = Path(__file__).resolve().parent.parent
SHADERS = _PACKAGE / "_shaders" if (_PACKAGE / "_shaders").is_dir() else _PACKAGE.parent / "shaders"
MAX_INCLUDE_DEPTH = 64

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_INCLUDE = re.compile(r"\s*#\s*include\b\s*(.*?)\s*$")
_NAME = re.compile(r"[A-Za-z_]\w*")
_FUNCTION = re.compile(r"\w+ (\w+)\(")  # built-in shaders start definitions in column 0

_DEFINITION = re.compile(r"(?:#define|(?:const )?\w+) (\w+)")


class Source(NamedTuple):
    """GLSL text. Its includes are looked for in `folder`, then among the built-in shaders."""

    name: str
    text: str
    folder: Path | None = None
    is_builtin: bool = False


class SourceLine(NamedTuple):
    text: str
    file: str
    number: int


class Code(NamedTuple):
    """Resolved sources, one run of lines each, and the identifiers in them all."""

    parts: tuple[tuple[SourceLine, ...], ...]
    names: frozenset[str]


class _Chunk(NamedTuple):
    """Some lines; `function` is set if they define a library function, which may be dropped."""

    function: str | None
    lines: tuple[SourceLine, ...]
    names: frozenset[str]


def generated(text: str, name: str = "<generated>") -> list[SourceLine]:
    return [SourceLine(line, name, number) for number, line in enumerate(text.split("\n"), 1)]


def load(name: str, folder: Path | None = None) -> Source:
    """Read a shader file from `folder`, or else from the built-in shaders."""
    return (_find_once if _is_ours(folder) else _find)(name, folder)


@lru_cache(maxsize=256)
def _is_ours(folder: Path | None) -> bool:
    return folder is None or folder.is_relative_to(_PACKAGE) or folder.is_relative_to(SHADERS)


def _find(name: str, folder: Path | None) -> Source:
    folders = [base for base in (folder, SHADERS) if base]
    try:
        for base in folders:
            if (path := (base / name).resolve()).is_file():
                return _builtin(path) if path.is_relative_to(SHADERS) else _read(path, str(path))
    except (OSError, ValueError, RuntimeError) as error:
        raise ShaderError(f"cannot read the shader {name!r}: {error}") from None
    raise ShaderError(f"no shader file {name!r} in {' or '.join(map(str, folders))}")


_find_once = lru_cache(maxsize=1024)(_find)  # the package's own files do not change


@lru_cache(maxsize=512)
def _builtin(path: Path) -> Source:
    return _read(path, path.relative_to(SHADERS).as_posix())._replace(is_builtin=True)


def _read(path: Path, name: str) -> Source:
    return Source(name, path.read_text(encoding="utf-8-sig", errors="replace"), path.parent)


@lru_cache(maxsize=1024)
def resolve(sources: tuple[Source, ...]) -> Code:
    """Expand each file once, where it is first included, and keep the functions that are used."""
    seen = {source.name for source in sources}
    parts = [list(_expand(source, seen, 0)) for source in sources]
    chunks = [chunk for part in parts for chunk in part]
    names = {name for chunk in chunks if chunk.function is None for name in chunk.names}
    while extra := {n for c in chunks if c.function in names for n in c.names} - names:
        names |= extra
    kept = [[c for c in part if c.function is None or c.function in names] for part in parts]
    return Code(
        tuple(tuple(line for c in part for line in c.lines) for part in kept), frozenset(names)
    )


@lru_cache(maxsize=256)
def library_names(file: str) -> frozenset[str]:
    """The names that including a built-in shader may define."""
    chunks = _expand(load(file), set(), 1)
    lines = (line.text for chunk in chunks for line in chunk.lines)
    return frozenset(found[1] for line in lines if (found := _DEFINITION.match(line)))


@lru_cache(maxsize=1024)
def length_of(function: str, file: str) -> int:
    """Roughly the lines of a built-in function, once all its calls are inlined."""
    lengths: dict[str | None, int] = {}
    for name, lines, _ in _expand(load(file), set(), 1):  # a function comes before its callers
        calls = [found for line in lines for found in _NAME.findall(line.text) if found != name]
        length = len(lines) + sum(lengths.get(call, 0) for call in calls)
        lengths[name] = max(length, lengths.get(name, 0))  # of its overloads
    return lengths.get(function, 1)


def _expand(source: Source, seen: set[str], depth: int) -> Iterator[_Chunk]:
    for piece in _split(source, depth > 0 and source.is_builtin):
        if isinstance(piece, _Chunk):
            yield piece
            continue
        line, target = piece
        try:
            if len(target) < 3 or target[0] + target[-1] not in ('""', "<>"):
                raise ShaderError('expected #include "file.glsl"')
            if depth >= MAX_INCLUDE_DEPTH:
                raise ShaderError(f"includes nest more than {MAX_INCLUDE_DEPTH} deep")
            included = load(target[1:-1], source.folder)
        except ShaderError as error:
            raise ShaderError(f"{line.file}:{line.number}: {error}") from None
        if included.name not in seen:
            seen.add(included.name)
            yield from _expand(included, seen, depth + 1)


@lru_cache(maxsize=1024)
def _split(source: Source, is_library: bool) -> tuple[_Chunk | tuple[SourceLine, str], ...]:
    """Cut a file into includes, library functions and single other lines, without comments."""
    text = source.text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    bare = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n") or " ", text)
    lines = iter(generated(bare, source.name))
    pieces: list[_Chunk | tuple[SourceLine, str]] = []
    for line in lines:
        if include := _INCLUDE.match(line.text):
            pieces.append((line, include[1]))
        elif is_library and (function := _FUNCTION.match(line.text)):
            pieces.append(_chunk(function[1], _until_closed(line, lines)))
        elif line.text.strip():
            pieces.append(_chunk(None, [line]))
    return tuple(pieces)


def _until_closed(first: SourceLine, rest: Iterator[SourceLine]) -> Iterator[SourceLine]:
    yield first
    if first.text.rstrip().endswith(("}", ");")):
        return
    for line in rest:
        yield line
        if line.text.startswith("}"):
            return


def _chunk(function: str | None, lines: Iterable[SourceLine]) -> _Chunk:
    kept = tuple(line for line in lines if line.text.strip())
    return _Chunk(function, kept, frozenset(n for line in kept for n in _NAME.findall(line.text)))
