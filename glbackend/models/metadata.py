"""What a `metadata.json` beside a model says about its use. Teachable Machine writes one."""

from __future__ import annotations

import os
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
    """`path` is what `load_model` takes. The file may be absent, but not broken."""
    with located(str(path)), open_source(as_path(path)) as (source, given):
        beside = given or find_onnx(source, None) or find_document(source)
        if (name := source.find("metadata.json", beside)) is None:
            return Metadata()
        with located("metadata.json must be mended or removed"):
            content = read_json(source, name) if source.size(name) else {}
            if not isinstance(content, dict):
                raise ModelError("it is not a JSON object")
            if not content:
                raise ModelError("it is empty")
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
        numbered = {name: index for name, index in content.items() if type(index) is int}
        if 2 * len(numbered) > len(content):  # from name to index
            others = {name: None for name in content if name not in numbered}
            content = {str(index): name for name, index in numbered.items()} | others
            if len(content) < len(numbered) + len(others):
                raise ModelError("two of the labels have the same number")
        _check_numbering(content)
        content = [content.get(str(index)) for index in range(len(content))]
    if not isinstance(content, list):
        return None
    # Keras's list for ImageNet pairs each name with an identifier: ["n01440764", "tench"].
    names = [item[-1] if isinstance(item, list) and item else item for item in content]
    are_names = all(type(name) in (str, int) for name in names)
    return [str(name).strip() for name in names] if are_names else None


def _check_numbering(names: dict[str, Any]) -> None:
    """Keys that are numbers must be those of the output's places, and the only keys."""
    others = [key for key in names if not key.removeprefix("-").isdecimal()]
    if len(others) == len(names):
        return
    if others:
        raise ModelError(f"the labels' key {others[0][:40]!r} is no class's number; remove it")
    missing = next((index for index in range(len(names)) if str(index) not in names), None)
    if missing == 0 and "1" in names:
        raise ModelError(
            "the labels are numbered from 1, but a model's classes from 0; subtract 1 from each, "
            "or add a name for 0 if the model has a background class"
        )
    if missing is not None:
        raise ModelError(f"the labels have no name for class {missing}; number them 0, 1, 2, ...")
