"""Hash tables, kept as sorted keys so that numbers are looked up on the GPU."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ....common.dtypes import STRING, Array
from ....common.errors import ArgumentError
from ....engine.state import current_tracer
from ....engine.watching import is_stand_in
from ...runtime import Environment, Value, dtype_of, host, int32, kernel
from ...runtime.needs import Later, OnHost
from .registry import define, operation

TABLE_WRITERS = ("LookupTableImport", "LookupTableImportV2", "InitializeTable", "InitializeTableV2")


class Table(NamedTuple):
    keys: Array
    values: Array
    fixed: bool = True  # known not to depend on the model's inputs


def _table(environment: Environment, handle: str) -> Table | Later:
    table: Table = environment.tables.get(handle) or Table(int32([]), int32([]))
    if current_tracer() and not table.fixed:
        return Later("jit would freeze a table that is filled from the model's inputs")
    return table


@operation(" ".join(TABLE_WRITERS), handles={0: str})
def fill_table(handle: str, keys: OnHost, values: OnHost, *, environment: Environment) -> list[Any]:
    if keys.ndim != 1 or values.shape[:1] != keys.shape:
        raise ArgumentError(f"keys of shape {keys.shape} do not fit values of shape {values.shape}")
    distinct, last = np.unique(keys[::-1], return_index=True)
    environment.tables[handle] = Table(distinct, values[::-1][last], bool(current_tracer()))
    return [handle]


@operation("LookupTableFind LookupTableFindV2", handles={0: str})
def find(handle: str, keys: Value, default: Value, *, environment: Environment) -> Any:
    if isinstance(table := _table(environment, handle), Later):
        return table
    known, values, _ = table
    if not known.size:
        return kernel("BroadcastTo", default, shape=(*keys.shape, *default.shape))
    per_key = (*keys.shape, *[1] * (values.ndim - 1))
    if STRING in (dtype_of(keys), dtype_of(values)):
        if is_stand_in(keys) or is_stand_in(default):
            return Later()
        places = np.searchsorted(known, wanted := host(keys)).clip(max=known.size - 1)
        found = np.asarray(known[places] == wanted).reshape(per_key)
        return np.where(found, np.asarray(values[places], values.dtype), host(default))
    rows = kernel("SearchSorted", known.reshape(1, -1), keys.reshape(1, keys.size), side="left")
    rows = kernel("Minimum", rows.reshape(keys.shape), int32(known.size - 1))
    found = kernel("Equal", kernel("GatherV2", known, rows, axis=0), keys)
    return kernel(
        "Select", found.reshape(per_key), kernel("GatherV2", values, rows, axis=0), default
    )


@operation("LookupTableSize LookupTableSizeV2", handles={0: str})
def table_size(handle: str, *, environment: Environment) -> Array | Later:
    table = _table(environment, handle)
    return table if isinstance(table, Later) else int32(table.keys.size)


define({"HashTable HashTableV2": lambda *, node_name, shared_name="": shared_name or node_name})
