"""What gradient functions return."""

from collections.abc import Callable, Sequence

from ..engine import Tensor
from ..engine.gradient_sums import SparseGradient

Thunk = Callable[[], Tensor | SparseGradient | None]
Gradients = dict[str, Thunk | Sequence[Thunk]]
