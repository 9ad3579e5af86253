"""Checks on values that live on the GPU, such as an index's range.

Run eagerly, a check reads its outcome back at once. A capture cannot, so there it leaves a flag,
which is read when a result is (see `flags`).
"""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from ..common.dtypes import INT32
from ..common.errors import GLBackendError
from .backends import Backend
from .convert import as_tensor
from .dispatch import call_kernel, run_kernel
from .flags import PASSED, Complaint
from .forms import Verdict
from .registry import define_kernel
from .state import current_tracer
from .tensors import Tensor
from .traces import guards


def check(is_wrong: Any, kind: type[GLBackendError], *message: Any) -> None:
    """Raise an error of this kind if `is_wrong`, a boolean tensor or array, is true anywhere.

    `message` is a text, or else a text, integers that broadcast against `is_wrong`, and another
    text. The message then shows one of those integers that is wrong.
    """
    before, values, after = message if len(message) > 1 else cast(Any, (*message, 0, None))
    complaint = Complaint(kind, before, after)
    if not isinstance(is_wrong, Tensor):
        if not np.any(is_wrong):
            return
        if not guards() and not isinstance(values, Tensor):  # they may need 64 bits
            wrong, numbers = np.broadcast_arrays(is_wrong, values)
            complaint.raise_if_failed(max(int(numbers[wrong][0]), PASSED + 1))
    for guard in guards():
        is_wrong = run_kernel("LogicalAnd", [is_wrong, guard])
    shown = as_tensor(values) if after is None else run_kernel("Maximum", [values, PASSED + 1])
    witnesses = run_kernel("Select", [is_wrong, shown, PASSED])
    call_kernel(CHECK, {"witnesses": witnesses}, {"complaint": complaint})


def _check(backend: Backend, witnesses: Tensor, *, complaint: Complaint) -> list[Tensor]:
    witness = run_kernel("Max", [witnesses])
    if witness.storage.has_value and not witness.storage.is_sized:
        complaint.raise_if_failed(witness.item())
    else:
        current_tracer().note_check(witness, complaint)
    return []


CHECK = define_kernel("Check", _check, dtypes=(INT32,), form=Verdict())
