"""The com.microsoft ops that ONNX Runtime's optimisers and quantisers write."""

from .....common.discovery import import_submodules

import_submodules(__name__, __path__)
