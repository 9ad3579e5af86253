"""What a `metadata.json` beside a model says about its use. Teachable Machine writes one."""

from __future__ import annotations

import os
import warnings
from typing import Any, NamedTuple

from ..common.errors import ModelError
from ..common.files import as_path
from .document import find_document, find_onnx, located, read_json
from .sources import open_source

_PICTURE_PACKAGE = "@teachablemachine/image"
_LABEL_KEYS = ("labels", "wordLabels", "classes", "class_names", "names", "id2label")


class Metadata(NamedTuple):
    labels: tuple[str, ...] = ()
    span: tuple[float, float] | None = None  # the values of black and white in its pictures
    crops: bool = False  # whether pictures are cut to shape around their centre, or stretched


def read_metadata(path: str | os.PathLike[str]) -> Metadata:
    """`path` is what `load_model` takes. A model works without metadata, so faults only warn."""
    with located(str(path)), open_source(as_path(path)) as (source, given):
        beside = given or find_onnx(source, None) or find_document(source)
        try:
            with located("metadata.json"):
                name = source.find("metadata.json", beside)
                content = read_json(source, name) if name else None
        except ModelError as error:
            warnings.warn(f"{error}; it is ignored", stacklevel=2)
            return Metadata()
    if not isinstance(content, dict):
        return Metadata()
    has_labels = any(key in content for key in _LABEL_KEYS)
    labels = tuple(labels_in(content) or ()) if has_labels else ()
    if content.get("packageName") == _PICTURE_PACKAGE:
        return Metadata(labels, span=(-1.0, 1.0), crops=True)
    return Metadata(labels)


def labels_in(content: Any) -> list[str] | None:
    """The class names in parsed JSON, in order, or None if it has no form that we know."""
    if isinstance(content, dict):
        for key in _LABEL_KEYS:
            if isinstance(content.get(key), (list, dict)):
                return labels_in(content[key])
        if all(type(index) is int for index in content.values()):  # from name to index
            content = {str(index): name for name, index in content.items()}
        content = [content.get(str(index)) for index in range(len(content))]
    if not isinstance(content, list):
        return None
    # Keras's list for ImageNet pairs each name with an identifier: ["n01440764", "tench"].
    names = [item[-1] if isinstance(item, list) and item else item for item in content]
    return list(map(str, names)) if all(type(name) in (str, int) for name in names) else None
