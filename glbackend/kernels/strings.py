"""Kernels on string tensors, which hold bytes and live on the host."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common.dtypes import INT32, STRING
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_choice, as_int, as_ints, check_rank, check_shape
from ..engine import Backend, Tensor, register_kernel
from .farmhash import fingerprint64
from .patterns import javascript_replacer, re2_replacer
from .ragged import read_splits, rows_and_columns, splits_of

_REPLACERS = {"javascript": javascript_replacer, "re2": re2_replacer}


@register_kernel("StaticRegexReplace", dtypes=(STRING,), host=True)
def static_regex_replace(
    backend: Backend,
    x: Tensor,
    *,
    pattern: str,
    rewrite: str,
    replace_global: bool = True,
    syntax: str = "javascript",
) -> Tensor:
    replace = _REPLACERS[as_choice(syntax, "syntax", tuple(_REPLACERS))](
        _as_bytes(pattern, "pattern"), _as_bytes(rewrite, "rewrite"), None if replace_global else 1
    )
    return _upload(backend, list(map(replace, x.numpy().flat))).read_as(x.shape)


@register_kernel("StringNGrams", dtypes=(STRING,), indices=("data_splits",), host=True)
def string_n_grams(
    backend: Backend,
    data: Tensor,
    data_splits: Tensor,
    *,
    n_gram_widths: Sequence[int],
    separator: str = " ",
    left_pad: str = "",
    right_pad: str = "",
    pad_width: int = 0,
    preserve_short_sequences: bool = False,
) -> list[Tensor]:
    check_rank(data.shape, "data", 1)
    splits, tokens = read_splits(data_splits, "data_splits", data.size), data.tolist()
    widths = as_ints(n_gram_widths, "n_gram_widths", minimum=1)
    most_padding, join = as_int(pad_width, "pad_width"), _as_bytes(separator, "separator").join
    left, right = _as_bytes(left_pad, "left_pad"), _as_bytes(right_pad, "right_pad")

    def padded(row: list[bytes], width: int) -> list[bytes]:
        count = width - 1 if most_padding < 0 else min(most_padding, width - 1)
        backend.check_size(count, width)
        return [left] * count + row + [right] * count

    rows: list[list[bytes]] = []
    for start, stop in itertools.pairwise(splits):
        rows.append(grams := [])
        for width in widths if tokens else ():
            row = padded(tokens[start:stop], width)
            grams += [join(row[at : at + width]) for at in range(len(row) - width + 1)]
        if preserve_short_sequences and stop > start and not grams:
            grams.append(join(padded(tokens[start:stop], max(most_padding, 0) + 1)))
    flat = _upload(backend, list(itertools.chain(*rows)))
    return [flat, backend.upload(splits_of(list(map(len, rows))), INT32)]


@register_kernel("StringSplit", dtypes=(STRING,), host=True)
def string_split(
    backend: Backend, input: Tensor, delimiter: Tensor, *, skip_empty: bool = True
) -> list[Tensor]:
    check_rank(input.shape, "input", 1)
    check_shape(delimiter.shape, "delimiter", ())
    marks = delimiter.item()
    to_first_mark = bytes.maketrans(marks, marks[:1] * len(marks))

    def split(text: bytes) -> list[bytes]:
        if not marks or not text:
            return [bytes([byte]) for byte in text]
        parts = text.translate(to_first_mark).split(marks[:1])
        return [part for part in parts if part or not skip_empty]

    rows = list(map(split, input.tolist()))
    lengths = np.array(list(map(len, rows)), np.int64)
    return [
        backend.upload(np.stack(rows_and_columns(lengths), axis=1), INT32),
        _upload(backend, list(itertools.chain(*rows))),
        backend.upload([len(rows), lengths.max(initial=0)], INT32),
    ]


@register_kernel("StringToHashBucketFast", dtypes=(STRING,), host=True)
def string_to_hash_bucket_fast(backend: Backend, input: Tensor, *, num_buckets: int) -> Tensor:
    if not 1 <= (count := as_int(num_buckets, "num_buckets")) <= 2**31:
        raise ArgumentError(f"num_buckets must be from 1 to 2^31, got {num_buckets}")
    buckets = [fingerprint64(item) % count for item in input.numpy().flat]
    return backend.upload(np.array(buckets, np.int32).reshape(input.shape))


def _upload(backend: Backend, items: list[bytes]) -> Tensor:
    return backend.upload(np.array(items, object), STRING)


def _as_bytes(text: Any, name: str) -> bytes:
    if not isinstance(text, (str, bytes)):
        raise DTypeError(f"{name} must be text, got {text!r}")
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
