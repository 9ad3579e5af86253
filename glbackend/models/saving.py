"""Writes a model so that its folder holds a whole one, old or new, at every moment."""

from __future__ import annotations

import hashlib
import json
import os
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..dtypes import Array
from ..errors import ModelError
from .document import DOCUMENT_NAME, Document, malformed, read_document
from .shards import encode_weights

SHARD_BYTES = 4 << 20  # small enough for browsers to cache
_OWN_SHARD = re.compile(r"weights-[0-9a-f]{16}-\d+\.bin")


def write_model(folder: Path, document: Document, arrays: Mapping[str, Array]) -> Path:
    """Shards are named by their content, so replacing the JSON file is the one switch."""
    entries, data = encode_weights(arrays)
    digest = hashlib.sha256(data).hexdigest()[:16]
    shards = {
        f"weights-{digest}-{number}.bin": memoryview(data)[start : start + SHARD_BYTES]
        for number, start in enumerate(range(0, len(data) or 1, SHARD_BYTES), 1)
    }
    manifest = [{"paths": list(shards), "weights": entries}]
    text = json.dumps({**document, "weightsManifest": manifest})
    target = folder / DOCUMENT_NAME
    before = _own_shards(target)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in shards.items():
            _write_atomically(folder / name, content)
        _write_atomically(target, text.encode())
    except OSError as error:
        raise ModelError(f"cannot save the model in {folder}: {error}") from error
    finally:
        with suppress(OSError):
            if unused := (before | shards.keys()) - _own_shards(target):
                for name in unused.difference(*map(_own_shards, folder.glob("*.json"))):
                    (folder / name).unlink(missing_ok=True)
    return target


def _own_shards(file: Path) -> set[str]:
    """The shards of a model that an earlier save wrote. No other file is ever removed."""
    with suppress(ModelError), malformed(str(file)):
        groups = read_document(file)["weightsManifest"]
        return {name for group in groups for name in group["paths"] if _OWN_SHARD.fullmatch(name)}
    return set()


def _write_atomically(file: Path, content: bytes | memoryview) -> None:
    scratch = file.with_name(f".{file.name}.{uuid.uuid4().hex}.tmp")
    try:
        with scratch.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(file)
    finally:
        scratch.unlink(missing_ok=True)
