"""Replacement by regular expression, in TensorFlow's syntax (RE2) and in JavaScript's.

RE2 never backtracks, so no pattern from a model's file can hang it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import re2

from ..common.errors import ArgumentError

Replacer = Callable[[bytes], bytes]

_RE2_REWRITE_TOKEN = re.compile(rb"\\(.?)", re.DOTALL)
_JAVASCRIPT_REWRITE_TOKEN = re.compile(r"\$([$&`']|\d\d?|<\w*>)", re.ASCII)

# The pieces of a JavaScript pattern that RE2 spells differently: escapes, and classes of them.
_PATTERN_TOKEN = re.compile(r"\\u[0-9a-fA-F]{4}|\\.|\[(?:\\.|\[:\^?\w+:\]|[^\]\\])*\]", re.DOTALL)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\.")
_SPACES = r"\s\v\p{Z}\x{feff}"
_RE2_TOKENS = {"[^]": "(?s:.)", r"\s": f"[{_SPACES}]", r"\S": f"[^{_SPACES}]"}


def re2_replacer(pattern: bytes, rewrite: bytes, count: int | None) -> Replacer:
    r"""Replace the first `count` matches, or all. In `rewrite`, `\0` to `\9` stand for groups."""
    try:
        regex = _compile_re2(pattern)
    except re2.error as error:
        raise _unusable(pattern, _text(error.args[0])) from None
    for name in _RE2_REWRITE_TOKEN.findall(rewrite):
        if name != b"\\" and not (name.isdigit() and int(name) <= regex.groups):
            raise ArgumentError(
                f"the rewrite has \\{_text(name)}, which is no group of the pattern"
            )

    def expand(match: Any) -> bytes:
        return _RE2_REWRITE_TOKEN.sub(
            lambda token: b"\\" if token[1] == b"\\" else match[int(token[1])] or b"", rewrite
        )

    def replace(data: bytes) -> bytes:
        matches = _re2_matches(regex, data, empty_after_match=False)
        return b"".join(_spliced(data, islice(matches, count), expand))

    return replace


def javascript_replacer(pattern: bytes, rewrite: bytes, count: int | None) -> Replacer:
    """Replace the first `count` matches, or all, as JavaScript's `String.replace` does."""
    source, template = (item.decode(errors="surrogateescape") for item in (pattern, rewrite))

    def expand(match: Any) -> str:
        return _JAVASCRIPT_REWRITE_TOKEN.sub(lambda token: _expand(token[1], match), template)

    try:
        regex = _compile_re2(_utf8(_PATTERN_TOKEN.sub(_to_re2, source)))
    except re2.error as error:
        cause = f"{_text(error.args[0])}. Lookaround and backreferences are not supported"
        raise _unusable(pattern, cause) from None

    def replace(text: str) -> str:
        found = _re2_matches(regex, data := _utf8(text), empty_after_match=True)
        # RE2 finds \B between the bytes of one character, too.
        matches = (match for match in found if not _is_inside_character(data, match.start()))
        return "".join(map(_text, _spliced(data, islice(matches, count), expand)))

    return _on_text(replace)


def _compile_re2(pattern: bytes) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


def _re2_matches(regex: Any, data: bytes, *, empty_after_match: bool) -> Iterator[Any]:
    """The syntaxes differ on whether an empty match counts right where another has ended."""
    position, last_end = 0, None
    while position <= len(data) and (match := regex.search(data, position)):
        start, end = match.span()
        if start < end or empty_after_match or start != last_end:
            yield match
        position = last_end = end
        if start == end:  # move on by one whole character
            position += 1
            while _is_inside_character(data, position):
                position += 1


def _is_inside_character(data: bytes, position: int) -> bool:
    """In UTF-8, every byte of a character but the first starts with the bits 10."""
    return position < len(data) and data[position] >> 6 == 0b10


def _spliced(data: bytes, matches: Iterable[Any], expand: Callable[[Any], Any]) -> Iterator[Any]:
    end = 0
    for match in matches:
        yield from (data[end : match.start()], expand(match))
        end = match.end()
    yield data[end:]


def _on_text(replace: Callable[[str], str]) -> Replacer:
    """Bytes that are not UTF-8 count as one character each, and survive the trip."""
    keep = "surrogateescape"
    return lambda data: replace(data.decode(errors=keep)).encode(errors=keep)


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(value: str | bytes | None) -> str:
    if not isinstance(value, bytes):
        return value or ""
    try:
        return value.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return value.decode(errors="surrogateescape")


def _unusable(pattern: bytes, cause: str) -> ArgumentError:
    return ArgumentError(f"cannot use the pattern {_text(pattern)!r}: {cause}")


def _to_re2(token: re.Match[str]) -> str:
    return _RE2_TOKENS.get(token[0]) or _ESCAPE.sub(_escape_to_re2, token[0])


def _escape_to_re2(escape: re.Match[str]) -> str:
    if escape[1]:
        return f"\\x{{{escape[1]}}}"
    return _SPACES if escape[0] == r"\s" else escape[0]


def _expand(name: str, match: Any) -> str:
    """What `$name` stands for in a JavaScript replacement."""
    if name.isdigit():
        for digits in (name, name[0]):
            if 1 <= int(digits) <= match.re.groups:
                return _text(match[int(digits)]) + name[len(digits) :]
    elif name in ("`", "'"):
        return _text(match.string[: match.start()] if name == "`" else match.string[match.end() :])
    elif name[0] != "<":
        return "$" if name == "$" else _text(match[0])
    elif match.re.groupindex:
        groups = {_text(key): value for key, value in match.groupdict().items()}
        return _text(groups.get(name[1:-1]))
    return f"${name}"
