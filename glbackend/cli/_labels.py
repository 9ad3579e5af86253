"""Reads the names of a model's classes, and ranks an output's classes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..common.dtypes import Array
from ..common.errors import ArgumentError
from ..models.document import located
from ..models.metadata import labels_in

_SHOWN_ROWS = 8
_SHOWN_CLASSES = 5


def read_labels(file: Path) -> list[str]:
    """Read text with one name on each line, or JSON."""
    data = file.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ArgumentError(f"line {line} of {file} is not UTF-8; save the file as UTF-8") from None
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        # Lines such as "[PAD]" are names, but a first line such as `["cat",` is broken JSON.
        if file.suffix.lower() == ".json" or "".join(text.split()).startswith(('["', '{"')):
            raise ArgumentError(f"{file} is not valid JSON: {error}") from None
        labels: list[str] | None = [line.strip() for line in text.rstrip().splitlines()]
    else:
        with located(str(file)):
            labels = labels_in(content)
    if not labels:
        raise ArgumentError(
            f"{file} names no classes; write one name on each line, or JSON such as "
            '["cat", "dog"] or {"0": "cat", "1": "dog"}'
        )
    return labels


def best_classes(values: Array, top: int | None, labels: Sequence[str]) -> list[str]:
    """Lines to print. There are none for an output that does not look like scores."""
    if values.dtype.kind != "f" or not values.ndim or not values.size or values.shape[-1] < 2:
        return []
    rows = values.reshape(-1, values.shape[-1])
    are_probabilities = rows.min() >= 0 and np.allclose(rows.sum(1), 1, atol=1e-3)
    if len(rows) > _SHOWN_ROWS:
        return [f"  --top ranks at most {_SHOWN_ROWS} rows, not {len(rows)}"] if top else []
    if not (top or labels or are_probabilities):
        return []
    classes, notes = rows.shape[1], []
    filled = [label for label in labels if label]
    if len(filled) == classes:  # so blank lines, if there are any, stand for no class
        labels = filled
    if labels and len(labels) != classes:
        # A heading or a background class would shift every name.
        notes = [f"  the labels name {len(labels)} classes, and this output has {classes}"]
        labels = ()
    return notes + [
        f"  {f'row {number}  ' if len(rows) > 1 else ''}{row[best]:.4f}  "
        + (f"{labels[best]} ({best})" if labels else f"class {best}")
        for number, row in enumerate(rows)
        for best in np.argsort(-row, kind="stable")[: top or _SHOWN_CLASSES]
    ]
