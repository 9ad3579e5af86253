"""`load_model`: tells the kinds of model apart, and builds the right one."""

from __future__ import annotations

import os
from contextlib import nullcontext
from pathlib import Path

from ..common.collector import collector_paused
from ..common.errors import ModelError
from ..common.files import as_path
from ..common.packing import StoredArray
from ..common.shapes import as_choice
from ..compiler.function import PRECISIONS
from .base import Model
from .document import Document, find_document, find_onnx, located, read_document
from .shards import MissingShardError, read_weights
from .sources import FileSource, open_source

Parts = tuple[type[Model], Document, dict[str, StoredArray]]

_MOST_READS = 100  # attempts to load a model that is being saved again and again


def load_model(path: str | os.PathLike[str], precision: str = "float32") -> Model:
    """Load an ONNX model, or a TensorFlow.js graph or layers model: a file, folder or archive.

    With `precision="float16"`, `predict` stores weights and intermediates as half floats.
    Raises `ModelError` if the files are missing or malformed, or use something unsupported.
    """
    path, precision = as_path(path), as_choice(precision, "precision", PRECISIONS)
    with located(str(path)), collector_paused():
        kind, document, arrays = _read_files(path)
        model = kind(document, arrays)
    model.precision = precision
    return model


def _read_files(path: Path) -> Parts:
    """Read a model's file and the shards of one and the same save.

    A save may replace the file just after it is read, and remove the shards that it named.
    Readers take no lock, since a folder may be read-only. They start again instead.
    """
    with open_source(path) as (source, given):
        onnx_name = find_onnx(source, given)
        name = onnx_name or given or find_document(source)
        failures: list[object] = []
        while True:
            version = source.version(name)
            try:
                if onnx_name:
                    return _read_onnx(source, name)
                with nullcontext() if given else located(name):
                    document = read_document(source, name)
                manifest = document.pop("weightsManifest", None) or []
                return _kind_of(document), document, read_weights(manifest, source, beside=name)
            except (MissingShardError, FileNotFoundError):
                # Give up only when the same version fails twice. Once is not enough, since two
                # quick saves can leave the same time stamp.
                if failures[-1:] == [version] or len(failures) == _MOST_READS:
                    raise
                failures.append(version)


def _read_onnx(source: FileSource, name: str) -> Parts:
    from .onnx import OnnxModel, read_model  # needs the onnx extra
    from .pytorch.model import TorchModel, notes_of

    document, arrays = read_model(source, name)
    return TorchModel if notes_of(document) else OnnxModel, document, arrays


def _kind_of(document: Document) -> type[Model]:
    """Only the front end that a file needs is imported."""
    if "node" in document["modelTopology"]:
        from .graph import GraphModel

        return GraphModel
    if {"class_name", "model_config"} & document["modelTopology"].keys():
        from .layers import LayersModel

        return LayersModel
    raise ModelError("its modelTopology has neither a graph's nodes nor a Keras configuration")
