"""Writes a model so that its folder holds a whole one, old or new, at every moment."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from ..common.errors import ModelError
from ..common.files import replace_with_parts
from ..common.packing import StoredArray
from .document import DOCUMENT_NAME, UNUSED_WEIGHTS, Document
from .shards import encode_weights

SHARD_BYTES = 4 << 20  # small enough for browsers to cache
_OWN_SHARD = r"weights-[0-9a-f]{16}-\d+\.bin"


def write_model(folder: Path, document: Document, arrays: Mapping[str, StoredArray]) -> Path:
    """Shards are named by their content, so replacing the JSON file is the one switch."""
    entries, data = encode_weights(arrays)
    for entry in entries:
        if entry["name"] in document.get(UNUSED_WEIGHTS, ()):
            entry["group"] = "optimizer"  # TF.js refuses other weights that no layer takes
    digest = hashlib.sha256(data).hexdigest()[:16]
    shards = {
        f"weights-{digest}-{number}.bin": memoryview(data)[start : start + SHARD_BYTES]
        for number, start in enumerate(range(0, len(data) or 1, SHARD_BYTES), 1)
    }
    manifest = [{"paths": list(shards), "weights": entries}]
    text = json.dumps({**document, "weightsManifest": manifest})
    target = folder / DOCUMENT_NAME
    try:
        replace_with_parts(target, text.encode(), parts=shards, part_name=_OWN_SHARD)
    except OSError as error:
        raise ModelError(f"cannot save the model in {folder}: {error}") from error
    return target
