"""Ops that a functional model uses as layers: `x * 2`, `x[:, 0]` or `tf.reshape`."""

from . import arithmetic, arrays  # noqa: F401 - importing them fills the tables
from .registry import KERAS_OP, tf_kind

__all__ = ["KERAS_OP", "tf_kind"]
