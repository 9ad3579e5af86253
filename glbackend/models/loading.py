"""`load_model`: tells the two kinds of model apart, and builds the right one."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import ModelError
from .base import Model
from .document import Document, find_document, malformed, read_document
from .graph import GraphModel
from .layers import LayersModel
from .shards import read_weights


def load_model(path: str | os.PathLike[str]) -> Model:
    """Load a TensorFlow.js graph model or layers model from its JSON file or its folder.

    Raises `ModelError` if the files are missing or malformed, or use something unsupported.
    """
    file = find_document(Path(path).expanduser())
    document = read_document(file)
    with malformed(str(file)):
        kind = _kind_of(document)
        return kind(document, read_weights(document.pop("weightsManifest", None) or [], file))


def _kind_of(document: Document) -> type[Model]:
    if "node" in document["modelTopology"]:
        return GraphModel
    if {"class_name", "model_config"} & document["modelTopology"].keys():
        return LayersModel
    raise ModelError("its modelTopology has neither a graph's nodes nor a Keras configuration")
