"""The library's exceptions."""


class GLBackendError(Exception):
    """Base of every error that glbackend raises on purpose."""


class ArgumentError(GLBackendError, ValueError):
    """A shape, axis, attr or value that the operation cannot take."""


class DTypeError(GLBackendError, TypeError):
    """A dtype, or a Python type, that the operation cannot take."""


class DeviceError(GLBackendError, RuntimeError):
    """No usable driver, the wrong context or process, or a failure reported by OpenGL."""


class OutOfMemoryError(DeviceError, MemoryError):
    """A texture could not be allocated even with the pool emptied, or the host's memory ran out."""


class LimitError(ArgumentError):
    """The request is past a documented limit of the library or the device."""


class ShaderError(GLBackendError):
    """A program's GLSL could not be assembled or compiled."""


class GradientError(GLBackendError):
    """A gradient is missing, or does not fit its input."""


class CaptureError(GLBackendError):
    """Something that `jit` cannot replay happened while it was capturing."""


class ModelError(GLBackendError, ValueError):
    """A model's files are missing, malformed, unsafe, or ask for something unsupported."""
