"""What a `jit` function's arguments mean for its cache: their key, and which keeps changing."""

from __future__ import annotations

import inspect
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from ..common.dtypes import STRING
from ..common.errors import CaptureWarning, DTypeError
from ..common.trees import count_leaves
from ..engine import Tensor
from .snapshots import snapshot

_FEWEST_TO_WARN = 32
_FRAMES_TO_THE_CALLER = 6


def signature_of(leaf: Any, known_by_id: list[Any]) -> tuple[Any, ...]:
    """Leaves with equal signatures can share a capture."""
    if isinstance(leaf, Tensor):
        if leaf.dtype is STRING:
            raise DTypeError("jit cannot take string tensors, which live on the host")
        return leaf.shape, leaf.dtype
    return snapshot(leaf, known_by_id)


class ChangeCounter:
    """Warns, once, when one argument has taken more forms than the cache has room for."""

    def __init__(self, function: Callable[..., Any], capacity: int) -> None:
        self._function = function
        self._limit = max(capacity, _FEWEST_TO_WARN)
        self._forms: dict[tuple[int | str, bool], set[int]] = defaultdict(set)
        self._has_warned = False
        self._other_changes = 0
        self._name = getattr(function, "__name__", "a function")

    def count(self, structure: Any, leaves: Sequence[Any], signatures: Sequence[Any]) -> None:
        """Note a call that needs a new capture. `structure` is that of (arguments, options)."""
        if self._has_warned:
            return
        (_, _, positional), (_, names, keywords) = structure[2]
        pairs = zip(leaves, signatures, strict=True)
        for place, part in [*enumerate(positional), *zip(names, keywords, strict=True)]:
            own = list(islice(pairs, count_leaves(part)))
            for of_tensors in (True, False):
                form = [key for leaf, key in own if isinstance(leaf, Tensor) == of_tensors]
                forms = self._forms[place, of_tensors]
                forms.add(hash((part if of_tensors else None, *form)))
                if len(forms) > self._limit:
                    self._warn(place, of_tensors)
                    return

    def count_change_elsewhere(self) -> None:
        """Note that something other than an argument has changed since the last capture."""
        self._other_changes += 1
        if self._other_changes == self._limit + 1:
            warnings.warn(
                f"jit has captured {self._name} again more than {self._limit} times, because a "
                "global, a variable that it closes over or an attribute keeps changing. That is "
                "slower than not using jit. Pass what changes as a tensor among the arguments",
                CaptureWarning,
                stacklevel=_FRAMES_TO_THE_CALLER - 1,
            )

    def _warn(self, place: int | str, of_tensors: bool) -> None:
        self._has_warned = True
        if of_tensors:
            cause, advice = "shapes", "Pad it to one of a few shapes"
        else:
            cause = "values"
            advice = (
                "Pass what changes as a tensor, an array or a NumPy scalar such as np.float32(x), "
                "alone or in a list, dict or dataclass"
            )
        warnings.warn(
            f"jit has captured {self._name} for more than "
            f"{self._limit} {cause} of its argument {self._name_of(place)}, which is slower than "
            f"not using jit. {advice}; or raise max_captures if they come round again",
            CaptureWarning,
            stacklevel=_FRAMES_TO_THE_CALLER,
        )

    def _name_of(self, place: int | str) -> str:
        if isinstance(place, str):
            return repr(place)
        try:
            parameters = inspect.signature(self._function).parameters.values()
        except ValueError:  # some functions written in C have no signature
            return str(place)
        names = [repr(p.name) for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        return names[place] if place < len(names) else str(place)
