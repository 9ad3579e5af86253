"""Finds and reads a model's JSON file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import ArgumentError, DTypeError, ModelError
from ..errors import printable as printable

Document = dict[str, Any]

DOCUMENT_NAME = "model.json"
MAX_DOCUMENT_BYTES = 256 << 20
MAX_NESTING = 200

# What Python raises when JSON has another structure than the code expects.
STRUCTURE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


@contextmanager
def malformed(where: str) -> Iterator[None]:
    """Turn what goes wrong while interpreting untrusted JSON into a ModelError about `where`."""
    try:
        yield
    except (ModelError, ArgumentError, DTypeError) as error:
        raise ModelError(printable(f"{where}: {error}")) from None
    except KeyError as error:
        raise ModelError(f"{where}: {error} is missing") from error
    except (*STRUCTURE_ERRORS, RecursionError) as error:
        raise ModelError(f"{where}: malformed ({error})") from error
    except OSError as error:
        raise ModelError(f"{where}: {error.strerror}") from error


def find_document(path: Path) -> Path:
    """Return `path` if it is a file, or else the one model in that folder."""
    with malformed(str(path)):
        if path.is_file():
            return path
        if not path.is_dir():
            raise ModelError("no such file or folder")
        if (path / DOCUMENT_NAME).is_file():
            return path / DOCUMENT_NAME
        files = sorted(file for file in path.glob("*.json") if file.is_file())
        if not files:
            raise ModelError("the folder has no JSON file")
        if len(files) > 1 and len(files := [file for file in files if _is_model(file)]) != 1:
            names = ", ".join(file.name for file in files) or "none of its JSON files is one"
            raise ModelError(f"the folder holds {len(files)} models ({names}); name the file")
        return files[0]


def read_document(file: Path) -> Document:
    with malformed(str(file)):
        if (size := file.stat().st_size) > MAX_DOCUMENT_BYTES:
            raise ModelError(f"it has {size} bytes, past the limit of {MAX_DOCUMENT_BYTES}")
        try:
            document = json.loads(file.read_bytes())
        except RecursionError:
            raise _too_deep() from None
        except ValueError as error:
            raise ModelError(f"it is not valid JSON: {error}") from None
        _check_nesting(document)
        if not isinstance(document, dict) or not isinstance(document.get("modelTopology"), dict):
            raise ModelError("it is not a TensorFlow.js model: it has no modelTopology")
        return document


def _is_model(file: Path) -> bool:
    with suppress(ModelError):
        return bool(read_document(file))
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


def _too_deep() -> ModelError:
    return ModelError(f"its JSON is nested more than {MAX_NESTING} deep")
