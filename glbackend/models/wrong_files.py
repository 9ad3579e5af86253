"""Recognises the files that get mistaken for a model, so that an error can say what to do."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..common.errors import ModelError

START_BYTES = 256  # enough to recognise any of these

_CONVERT = "convert it with tensorflowjs_converter"
_LFS = "a Git LFS pointer, not the file itself; fetch that with `git lfs pull`"
_PAGE = "a web page, not the file itself; download the raw file"
_LITE = "a TensorFlow Lite model, which cannot be loaded"

# By how their content starts. These can stand in for any file of a model.
_FAILED_DOWNLOADS = {
    rb"version https://git-lfs\.": _LFS,
    rb"(?i)\s*<(!doctype html|html[\s>])": _PAGE,
}
_FORMATS = {
    rb"\x89HDF": f"a Keras HDF5 model; {_CONVERT}",
    rb"(?s)....TFL3": _LITE,
    rb"GGUF": "a GGUF file, which cannot be loaded; get the model in ONNX",
}
# By name: the file's own, or one in its folder or archive.
_NAMES = {
    r"\.(h5|hdf5|keras)$": f"a Keras model; {_CONVERT}",
    r"saved_model\.pb$": f"a TensorFlow SavedModel; {_CONVERT}",
    r"\.tflite$": _LITE,
    r"(\.pt|\.pth|/data\.pkl)$": "a PyTorch checkpoint; export the model as ONNX",
    r"\.safetensors$": "only weights, with no description of a model",
}

# Files of weights that are no safetensors files, by how they start.
_PYTORCH = "a PyTorch checkpoint; read it with torch.load, and write it with safetensors.torch"
_WEIGHTS = {
    rb"PK\x03\x04.*\.npy": "a NumPy archive; read it with numpy.load",
    rb"\x93NUMPY": "a NumPy array; read it with numpy.load",
    rb"PK\x03\x04.*data\.pkl": _PYTORCH,
    rb"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint or a Keras model",
    rb"\x80\x02\x8a\x0a": _PYTORCH,
    rb"\x80[\x02-\x05]": "a pickle",
    rb"\x89HDF": "a Keras HDF5 file",
    rb"GGUF": "a GGUF file",
}


def other_weights(start: bytes) -> str | None:
    """What a file of weights is, if it has a known format other than safetensors."""
    found = (what for pattern, what in _WEIGHTS.items() if re.match(pattern, start, re.DOTALL))
    return next(found, None)


def check_downloaded(start: bytes, subject: str = "it") -> None:
    """Refuse what a failed download leaves in place of a file, given its first bytes."""
    for pattern, what in _FAILED_DOWNLOADS.items():
        if re.match(pattern, start):
            raise ModelError(f"{subject} is {what}")


def check_not_mistaken(start: bytes = b"", *, names: Iterable[str] = ()) -> None:
    """Call this once reading has failed. It raises if it can name the cause."""
    check_downloaded(start)
    for pattern, what in _FORMATS.items():
        if re.match(pattern, start):
            raise ModelError(f"it is {what}")
    for name in names:
        for ending, what in _NAMES.items():
            if re.search(ending, name, re.IGNORECASE):
                raise ModelError(f"{name} is {what}")
