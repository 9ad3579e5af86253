"""What gradient functions return."""

from collections.abc import Callable, Sequence

from ..engine import Tensor

Thunk = Callable[[], Tensor | None]
Gradients = dict[str, Thunk | Sequence[Thunk]]
