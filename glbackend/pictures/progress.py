"""Progress bars, all alike."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def progress_bar(items: Iterable[Any] | None, unit: str, is_shown: bool, **options: Any) -> Any:
    from tqdm import tqdm  # slow to import, and most programs show no bar

    return tqdm(items, unit=unit, disable=not is_shown, leave=False, **options)
