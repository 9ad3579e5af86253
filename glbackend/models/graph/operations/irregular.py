"""Sparse, ragged and string ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...runtime import Value, host, kernel
from ...runtime.needs import Ints
from .registry import Operation, define, operation


def _plain(name: str) -> Operation:
    return lambda *inputs: kernel(name, *inputs)


_PLAIN = "RaggedRange SparseFillEmptyRows SparseReshape"

define({name: _plain(name) for name in _PLAIN.split()}, host=True)
define({name: _plain(name) for name in ("SparseSegmentMean", "SparseSegmentSum")}, takes={2: host})


@operation("SparseToDense")
def to_dense(indices: Value, shape: Ints, values: Value, default: Value) -> Any:
    return kernel("SparseToDense", indices, values, default, output_shape=shape)


define(
    {
        "RaggedGather": lambda *inputs, OUTPUT_RAGGED_RANK: kernel(
            "RaggedGather", list(inputs[:-2]), *inputs[-2:], output_ragged_rank=OUTPUT_RAGGED_RANK
        ),
        "RaggedTensorToTensor": lambda shape, values, default, *rows, row_partition_types: kernel(
            "RaggedTensorToTensor",
            shape,
            values,
            default,
            list(rows),
            row_partition_types=[name.upper() for name in row_partition_types],
        ),
        "StaticRegexReplace": lambda x, *, pattern, rewrite="", replace_global=True: kernel(
            "StaticRegexReplace",
            x,
            pattern=pattern,
            rewrite=rewrite,
            replace_global=replace_global,
            syntax="re2",
        ),
        "StringSplit": lambda x, delimiter, *, skip_empty=True: kernel(
            "StringSplit", x, delimiter, skip_empty=skip_empty
        ),
        "StringToHashBucketFast": lambda x, *, num_buckets: kernel(
            "StringToHashBucketFast", x, num_buckets=num_buckets
        ),
    },
    host=True,
)


@operation("StringNGrams", host=True)
def string_n_grams(
    data: Value,
    splits: Value,
    *,
    ngram_widths: Sequence[int],
    separator: str = "",
    left_pad: str = "",
    right_pad: str = "",
    pad_width: int = 0,
    preserve_short_sequences: bool = False,
) -> Any:
    return kernel(
        "StringNGrams",
        data,
        splits,
        separator=separator,
        n_gram_widths=ngram_widths,
        left_pad=left_pad,
        right_pad=right_pad,
        pad_width=pad_width,
        preserve_short_sequences=preserve_short_sequences,
    )
