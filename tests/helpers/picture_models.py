"""Tiny picture-to-picture models, as files."""

import numpy as np
import onnx
from onnx_graphs import build

import glbackend as gb

DOUBLE = 'y = Resize <mode = "nearest"> (x, , twice)'
BLUR = "y = Conv <pads = [1, 1, 1, 1], group = 3> (x, blur)"
_WEIGHTS = {
    "twice": np.float32([1, 1, 2, 2]),
    "blur": np.full((3, 1, 3, 3), 1 / 9, np.float32),
    "wide": np.full((3, 1, 9, 9), 1 / 81, np.float32),
    "sides": np.array([2, 3]),
    "one": np.float32(1),
}


def picture_model(folder, body, shape=(1, 3, None, None), dtype=np.float32):
    """Writes model.onnx, whose channels come first, and loads it."""
    weights = {name: value for name, value in _WEIGHTS.items() if name in body}
    message = build(body, {"x": np.zeros([1] * len(shape), dtype)}, weights=weights)
    for axis, size in zip(message.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        if size:
            axis.dim_value = size
    onnx.save(message, folder / "model.onnx")
    return gb.load_model(folder / "model.onnx")


def doubled(pixels):
    return np.asarray(pixels).repeat(2, 0).repeat(2, 1)
