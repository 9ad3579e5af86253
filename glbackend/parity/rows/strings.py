from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import case, row

_WORDS = np.array(["a", "bé", "", "dd", "e", "f"])
_LINES = np.array(["a,b;;c", "", ";é", "d"])
# TF.js's fingerprints of the bytes 255, 254, ..., at lengths on each side of every branch.
_FINGERPRINTS = {
    0: 0x9AE16A3B2F90404F,
    3: 0xDCB1866143E0143B,
    4: 0x410252356CE0D94E,
    7: 0x8ED58D5E0F5DEC38,
    8: 0x2AE71B89FA118521,
    16: 0x8A9310DE1F24C724,
    17: 0xA44CD6842D4328A9,
    32: 0xEE6810A48E1FD058,
    33: 0x72483CCD212F803C,
    64: 0xD1678D21E34CB9E8,
    65: 0xEBB7D0600ABC385B,
    128: 0xCE4EAF36B5400587,
    200: 0x429AFAA5803AB415,
}
_COUNTDOWNS = np.array([bytes(range(255, 255 - size, -1)) for size in _FINGERPRINTS], object)


@row(
    "StaticRegexReplace",
    case(_LINES.reshape(2, 2), pattern="([,;]+)(.)", rewrite="$2<$1>", replace_global=True),
    case(_LINES, pattern="[a-c]", rewrite="", replace_global=False),
)
def regex_replace(x: Array, pattern: str, rewrite: str, replace_global: bool) -> Array:
    template, count = rewrite.replace("$", "\\"), 0 if replace_global else 1
    results = [re.sub(pattern, template, text.decode(), count=count).encode() for text in x.flat]
    return np.array(results, object).reshape(x.shape)


@row(
    "StringNGrams",
    *(
        case(
            _WORDS,
            np.array([0, 4, 4, 6]),
            n_gram_widths=(3, 1),
            separator="|",
            left_pad="<",
            right_pad=">",
            pad_width=width,
        )
        for width in (0, 1, -1)
    ),
)
def n_grams(
    data: Array, splits: Array, n_gram_widths: tuple[int, ...], pad_width: int, **texts: str
) -> list[Array]:
    grams, ends = [], [0]
    for start, stop in pairwise(splits):
        for width in n_gram_widths:
            reach = width - 1 if pad_width < 0 else min(pad_width, width - 1)
            for first in range(start - reach, stop + reach - width + 1):
                pieces = [
                    data[at].decode()
                    if start <= at < stop
                    else texts["left_pad" if at < start else "right_pad"]
                    for at in range(first, first + width)
                ]
                grams.append(texts["separator"].join(pieces).encode())
        ends.append(len(grams))
    return [np.array(grams, object), np.array(ends)]


@row("StringSplit", case(_LINES, ",;", skip_empty=True), case(_LINES, ";", skip_empty=False))
def split(lines: Array, delimiter: Array, skip_empty: bool) -> list[Any]:
    pattern = b"[%b]" % delimiter.item()
    rows = [
        [t for t in re.split(pattern, line) if t or (line and not skip_empty)] for line in lines
    ]
    return [
        np.array([(i, j) for i, tokens in enumerate(rows) for j in range(len(tokens))]),
        np.array([token for tokens in rows for token in tokens], object),
        np.array([len(rows), max(map(len, rows))]),
    ]


@row("StringToHashBucketFast", case(_COUNTDOWNS, num_buckets=2**31 - 1))
def hash_bucket(texts: Array, num_buckets: int) -> Array:
    buckets = [_FINGERPRINTS[len(text)] % num_buckets for text in texts.flat]
    return np.reshape(buckets, texts.shape)
