"""A trace swaps stand-ins for the weights that a module has registered, and for nothing else.

So it would freeze a weight that `forward` finds in a list or a closure, or through an older view.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from ...common.errors import ModelError


def memory_of(x: Tensor) -> Any:
    """Equal for tensors that share their memory."""
    is_plain = x.layout is torch.strided and not torch.nn.parameter.is_lazy(x)
    return x.untyped_storage()._cdata if is_plain else id(x)


class Aliases:
    def __init__(self, module: torch.nn.Module) -> None:
        self._weights: dict[Any, list[tuple[Any, str, Tensor]]] = defaultdict(list)
        for part in module.modules():
            for table in (part._parameters, part._buffers):
                for name, weight in table.items():
                    if weight is not None:
                        self._weights[memory_of(weight)].append((table, name, weight))

    def traced(self, x: Tensor) -> Tensor:
        """`x`, in terms of the stand-in of the weight whose memory it shares."""
        is_real = type(x) in (Tensor, torch.nn.Parameter)
        if not is_real or not (owners := self._weights.get(memory_of(x))):
            return x
        table, name, weight = next((owner for owner in owners if owner[2] is x), owners[0])
        if (stand_in := table.get(name, weight)) is weight:  # `forward` is not running
            return x
        if x is weight:
            return stand_in
        is_whole = weight.is_contiguous() and weight.nbytes == weight.untyped_storage().nbytes()
        if not is_whole or x.dtype is not weight.dtype:
            raise ModelError(f"it keeps a view of its {name}; make that view in `forward`")
        base = stand_in if x.requires_grad else stand_in.detach()
        is_same = x.shape == weight.shape and x.is_contiguous()
        return base if is_same else base.as_strided(x.shape, x.stride(), x.storage_offset())
