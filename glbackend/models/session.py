"""ONNX Runtime's InferenceSession, for software that is written against it."""

from __future__ import annotations

import gc
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..common.errors import ArgumentError, DTypeError, GLBackendError
from ..common.files import as_path
from ..common.shapes import Shape

if TYPE_CHECKING:
    from .onnx.signature import ModelMetadata, NodeArg

# The CPU comes last in every such list, and programs look for it there.
_PROVIDERS = ("GLBackendExecutionProvider", "CPUExecutionProvider")
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


class UnsupportedError(GLBackendError, AttributeError):
    """An AttributeError too, so that a program which asks with `hasattr` takes its other way."""


class InferenceSession:
    """Runs an ONNX model, given as a path or as bytes, through ONNX Runtime's interface.

    `onnxruntime.InferenceSession = glbackend.InferenceSession` ports a program. Providers and the
    options for threads, memory, logs and optimisation are accepted and change nothing.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        **kwargs: Any,
    ) -> None:
        from .onnx.session import SessionModel  # needs the onnx extra

        if getattr(sess_options, "optimized_model_filepath", ""):
            raise ArgumentError("optimized_model_filepath is not supported; leave it unset")
        self._model_path = None
        if isinstance(path_or_bytes, (bytes, bytearray)):
            self._model = SessionModel.from_bytes(bytes(path_or_bytes), _data_folder(sess_options))
        elif isinstance(path_or_bytes, (str, os.PathLike)):
            self._model_path = os.fspath(path_or_bytes)
            self._model = SessionModel.from_path(as_path(path_or_bytes))
        else:
            raise DTypeError(f"expected a path or bytes, got {type(path_or_bytes).__name__}")
        if hasattr(sess_options, "add_initializer") and _is_lent(self._model.weight_shapes()):
            raise ArgumentError(
                "add_initializer and add_external_initializers are not supported, and sess_options "
                "seems to use one, since an OrtValue has the shape of a weight. Save the model "
                "with its new weights. If that value is an input, make it after the session"
            )
        # These and `_model_path` have ONNX Runtime's names, since packages read them.
        self._sess_options = sess_options
        self._providers = list(_PROVIDERS)
        self._provider_options: dict[str, dict[str, str]] = {name: {} for name in _PROVIDERS}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The named outputs, or all of them, as NumPy arrays of their declared types.

        A sequence is a list of arrays, and an empty optional is None, both ways.
        """
        if getattr(run_options, "terminate", False):
            raise ArgumentError("the run was not started, since run_options.terminate is set")
        if isinstance(output_names, str) or not isinstance(input_feed, Mapping):
            raise DTypeError("run takes a list of output names or None, and a dict of inputs")
        # ONNX Runtime does not tell whether an adapter is active, but one can only feed these.
        if hasattr(run_options, "add_active_adapter") and (
            unfed := {value.name for value in self.get_overridable_initializers()} - {*input_feed}
        ):
            raise ArgumentError(
                f"add_active_adapter is not supported, and run_options could use it to replace "
                f"{min(unfed)!r}. Leave run_options out, and give an adapter's weights as inputs"
            )
        return self._model.run(list(output_names or self._model.signature.output_names), input_feed)

    def get_inputs(self) -> list[NodeArg]:
        """Each input's `name`, `type` and `shape`. A free size is its name, or None."""
        return self._model.signature.inputs()

    def get_outputs(self) -> list[NodeArg]:
        """Each output's `name`, `type` and `shape`."""
        return self._model.signature.outputs()

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The weights that `run` also takes as inputs."""
        return self._model.signature.overridable()

    def get_modelmeta(self) -> ModelMetadata:
        """The file's producer, descriptions and version, and its `custom_metadata_map`."""
        return self._model.signature.metadata()

    def get_providers(self) -> list[str]:
        """Always "GLBackendExecutionProvider" and then "CPUExecutionProvider"."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """An empty dict for each provider."""
        return self._provider_options

    def get_session_options(self) -> Any:
        """The `sess_options` that were given."""
        return self._sess_options

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """Changes nothing."""

    def enable_fallback(self) -> None:
        """Changes nothing."""

    def disable_fallback(self) -> None:
        """Changes nothing."""

    if not TYPE_CHECKING:  # type checkers would take any name to exist

        def __getattr__(self, name):
            raise UnsupportedError(
                f"glbackend's InferenceSession has no {name}; it runs a model only through `run`"
            )


def _data_folder(options: Any) -> str | None:
    """Where a model that is given as bytes has its external data."""
    with suppress(AttributeError, RuntimeError):  # the latter is for a key that is not set
        return str(options.get_session_config_entry(_DATA_FOLDER))
    return None


def _is_lent(shapes: Collection[Shape]) -> bool:
    """Options cannot be asked for their weights. They only borrow them, so those must be alive."""

    def is_found() -> bool:
        values = (item for item in gc.get_objects() if type(item).__name__ == "OrtValue")
        tensors = (item for item in values if hasattr(item, "_ortvalue") and item.is_tensor())
        return any(tuple(item.shape()) in shapes for item in tensors)

    if not is_found():
        return False
    gc.collect()  # it may have been garbage
    return is_found()
