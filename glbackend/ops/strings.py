"""Ops on string tensors. Those hold bytes (UTF-8, if made from text) and stay on the host."""

from __future__ import annotations

from collections.abc import Sequence

from ..common.dtypes import STRING
from ..engine import Tensor, TensorLike, tensor
from .base import op, run, run_many

__all__ = ["static_regex_replace", "string_n_grams", "string_split", "string_to_hash_bucket_fast"]


@op
def static_regex_replace(
    x: TensorLike,
    pattern: str,
    rewrite: str,
    replace_global: bool = True,
    *,
    syntax: str = "javascript",
) -> Tensor:
    r"""Replace every match of `pattern` in each string, or only the first.

    The syntax is JavaScript's: in `rewrite`, `$1`, `$<name>` and `$&` stand for a group and for
    the whole match, and `$$` for a dollar sign. `syntax="re2"` is TensorFlow's, with `\1` for a
    group. A search takes linear time, so lookaround and backreferences are refused.
    """
    attrs = {"pattern": pattern, "rewrite": rewrite, "replace_global": replace_global}
    return run("StaticRegexReplace", [tensor(x, STRING)], syntax=syntax, **attrs)


@op
def string_n_grams(
    data: TensorLike,
    data_splits: TensorLike,
    separator: str,
    n_gram_widths: Sequence[int],
    left_pad: str = "",
    right_pad: str = "",
    pad_width: int = 0,
    preserve_short_sequences: bool = False,
) -> tuple[Tensor, ...]:
    """Join runs of neighbouring tokens in each ragged row, giving (n-grams, their row splits).

    Rows get `pad_width` pads at each end, but at most `width - 1`, which a negative value asks
    for. With `preserve_short_sequences`, a row too short for any n-gram gives one of all it has.
    """
    return run_many(
        "StringNGrams",
        [tensor(data, STRING), data_splits],
        separator=separator,
        n_gram_widths=n_gram_widths,
        left_pad=left_pad,
        right_pad=right_pad,
        pad_width=pad_width,
        preserve_short_sequences=preserve_short_sequences,
    )


@op
def string_split(
    x: TensorLike, delimiter: TensorLike, skip_empty: bool = True
) -> tuple[Tensor, ...]:
    """Split a vector of strings at every byte of `delimiter`, or into bytes if that is empty.

    The tokens come as a sparse matrix: (indices, values, dense shape).
    """
    return run_many("StringSplit", [tensor(x, STRING), delimiter], skip_empty=skip_empty)


@op
def string_to_hash_bucket_fast(x: TensorLike, num_buckets: int) -> Tensor:
    """Each string's FarmHash Fingerprint64 modulo `num_buckets`, as in TensorFlow."""
    return run("StringToHashBucketFast", [tensor(x, STRING)], num_buckets=num_buckets)
