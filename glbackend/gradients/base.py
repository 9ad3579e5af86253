"""How the built-in gradients are registered, and what they return."""

from collections.abc import Callable, Sequence
from functools import partial

from .. import engine
from ..engine import Tensor
from ..engine.gradient_sums import SparseGradient

Thunk = Callable[[], Tensor | SparseGradient | None]
Gradients = dict[str, Thunk | Sequence[Thunk]]

# Every one of them is linear in dy, and written with ops.
register_gradient = partial(engine.register_gradient, linear=True)
