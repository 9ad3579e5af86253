"""Optimisers as pure functions over nested parameters.

    optimizer = adam(1e-3)
    state = optimizer.init(params)
    params, state = optimizer.update(params, grads, state)

Everything that changes between steps is a tensor in `state`, so a whole step replays under `jit`.
"""

from .base import Optimizer
from .clipping import clip_by_global_norm, global_norm
from .rules import adam, adamw, rmsprop, sgd
from .schedules import cosine_decay_schedule, linear_schedule, warmup_cosine_decay_schedule

# isort: split
# Pickles from version 0.1.0 look for these classes here.
from .rules import _SGD, _Adam, _RMSProp  # noqa: F401

__all__ = [
    "Optimizer",
    "adam",
    "adamw",
    "clip_by_global_norm",
    "cosine_decay_schedule",
    "global_norm",
    "linear_schedule",
    "rmsprop",
    "sgd",
    "warmup_cosine_decay_schedule",
]
