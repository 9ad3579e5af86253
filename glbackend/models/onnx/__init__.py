"""ONNX models. This package is imported only when one is loaded, since it needs an extra."""

from ...common.errors import ModelError

try:
    import onnx  # noqa: F401
except ModuleNotFoundError:
    raise ModelError("ONNX models need the onnx extra: pip install 'glbackend[onnx]'") from None

from .files import read_model, split_model
from .model import OnnxModel

__all__ = ["OnnxModel", "read_model", "split_model"]
