"""Reads a model's JSON file, and turns what is wrong with a file into a ModelError."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..common.errors import ArgumentError, DTypeError, ModelError, printable
from .sources import FileSource
from .wrong_files import check_not_mistaken

Document = dict[str, Any]

DOCUMENT_NAME = "model.json"
ONNX_NAME = "model.onnx"
UNUSED_WEIGHTS = "unusedWeights"  # a key of ours: the names of the weights that no layer needs
MAX_DOCUMENT_BYTES = 256 << 20
MAX_NESTING = 200

# What Python raises when JSON has another structure than the code expects.
_STRUCTURE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
_REFUSALS = (ModelError, ArgumentError, DTypeError)


@contextmanager
def located(where: str) -> Iterator[None]:
    """Turn our own refusals, and failures to read, into a ModelError about `where`."""
    try:
        yield
    except _REFUSALS as error:
        raise ModelError(printable(f"{where}: {error}")) from error.__cause__
    except OSError as error:
        raise ModelError(printable(f"{where}: {error.strerror or error}")) from error


@contextmanager
def parsing() -> Iterator[None]:
    """For code that takes an untrusted file apart: there, Python's own errors mean a bad file.

    Keep other work outside it, or a fault of ours will be blamed on the file.
    """
    try:
        yield
    except _REFUSALS:
        raise
    except KeyError as error:
        raise ModelError(f"{error} is missing") from error
    except (*_STRUCTURE_ERRORS, RecursionError) as error:
        raise ModelError(f"malformed ({error})") from error


@contextmanager
def malformed(where: str) -> Iterator[None]:
    """`parsing`, with errors that say `where`."""
    with located(where), parsing():
        yield


def find_onnx(source: FileSource, given: str | None) -> str | None:
    """The ONNX file that was given, or the one in a folder or archive with no TF.js model."""
    if given and given.lower().endswith(".onnx"):
        return given
    if given:  # every ONNX file starts with byte 8, the tag of its ir_version field
        if source.read(given, 1) != b"\x08":
            return None
        check_not_mistaken(names=[given])
        return given
    names = source.names()
    files = [name for name in names if name.lower().endswith(".onnx")]
    if not files or any(_is_model(source, n) for n in names if n.lower().endswith(".json")):
        return None
    if len(files) > 1 and ONNX_NAME not in files:
        raise _ambiguous(files)
    return ONNX_NAME if ONNX_NAME in files else files[0]


def find_document(source: FileSource) -> str:
    """The name of the one model in a folder or archive."""
    files = [name for name in source.names() if name.lower().endswith(".json")]
    usual = [name for name in files if name.lower().split("/")[-1] == DOCUMENT_NAME]
    files = [DOCUMENT_NAME] if DOCUMENT_NAME in usual else usual or files
    if len(files) > 1:
        files = [name for name in files if _is_model(source, name)]
    if len(files) > 1:
        raise _ambiguous(files)
    if not files:
        check_not_mistaken(names=source.names())
        if source.is_archive and not source.names():
            raise ModelError("the archive is empty")
        raise ModelError("it holds no JSON file of a TensorFlow.js model, and no ONNX file")
    return files[0]


def read_json(source: FileSource, name: str) -> Any:
    if (size := source.size(name)) > MAX_DOCUMENT_BYTES:
        raise ModelError(f"it has {size} bytes, past the limit of {MAX_DOCUMENT_BYTES}")
    data = source.read(name)
    try:
        content = json.loads(data)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        check_not_mistaken(data, names=[name])
        raise ModelError(f"it is not valid JSON: {error}") from None
    _check_nesting(content)
    return content


def read_document(source: FileSource, name: str) -> Document:
    document = read_json(source, name)
    if not isinstance(document, dict) or not isinstance(document.get("modelTopology"), dict):
        check_not_mistaken(names=source.names() if source.is_archive else ())
        raise ModelError("it is not a TensorFlow.js model: it has no modelTopology")
    return document


def _is_model(source: FileSource, name: str) -> bool:
    with suppress(ModelError, OSError):
        return bool(read_document(source, name))
    return False


def _check_nesting(document: Any) -> None:
    level = [[document]]
    for _ in range(MAX_NESTING + 1):
        level = [
            child.values() if isinstance(child, dict) else child  # type: ignore[misc]
            for children in level
            for child in children
            if isinstance(child, (dict, list))
        ]
    if level:
        raise _too_deep()


def _ambiguous(files: list[str]) -> ModelError:
    return ModelError(f"it holds {len(files)} models ({', '.join(files)}); name the file")


def _too_deep() -> ModelError:
    return ModelError(f"its JSON is nested more than {MAX_NESTING} deep")
