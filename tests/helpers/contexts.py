"""For tests that play the host of an attached context."""

import sys

import numpy as np

SETTINGS = {"backend": "egl"} if sys.platform == "linux" else {}
FORMATS = {"f1": np.uint8, "f2": np.float16, "f4": np.float32}


def contents(texture):
    shape = texture.height, texture.width, texture.components
    return np.frombuffer(texture.read(), FORMATS[texture.dtype]).reshape(shape)
