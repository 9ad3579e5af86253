"""Objects left in an attached context, by which we know it again.

A handle is not enough: a new context often gets the address of the one destroyed before it.
"""

from __future__ import annotations

import secrets
from ctypes import byref, c_float, c_int, c_ubyte, c_uint, c_void_p
from typing import ClassVar

from .context import Context

_MIN_LOD = 0x813A
_TIMESTAMP = 0x8E28
_HOSTS_QUERY_NAMES = 1024  # drivers count from 1, and a host seldom holds more than this


class Marker:
    """A sampler that holds a random number, and a query with a name that no other marker has.

    The sampler alone would not do, since contexts can share it, as pyglet's do. None shares a
    query, but a query can hold no number of ours.
    """

    _query_names: ClassVar[set[int]] = set()

    def __init__(self, context: Context) -> None:
        load = context.load
        self._is_sampler = load("glIsSampler", c_uint, result=c_ubyte)
        self._is_query = load("glIsQuery", c_uint, result=c_ubyte)
        self._read_sampler = load("glGetSamplerParameterfv", c_uint, c_uint, c_void_p)
        self._delete_samplers = load("glDeleteSamplers", c_int, c_void_p)
        self._delete_queries = load("glDeleteQueries", c_int, c_void_p)

        self._sampler, self._number = c_uint(), 2000 + secrets.randbelow(1 << 23)
        load("glGenSamplers", c_int, c_void_p)(1, byref(self._sampler))
        load("glSamplerParameterf", c_uint, c_uint, c_float)(self._sampler, _MIN_LOD, self._number)
        self._query = self._create_rare_query(context)

    def _create_rare_query(self, context: Context) -> c_uint:
        """The driver chooses names, so ask for more than are taken, and keep the highest."""
        names = (c_uint * (_HOSTS_QUERY_NAMES + len(self._query_names) + 1))()
        context.load("glGenQueries", c_int, c_void_p)(len(names), names)
        kept = max(set(names) - self._query_names)
        self._query_names.add(kept)
        spare = [name for name in names if name != kept]
        self._delete_queries(len(spare), (c_uint * len(spare))(*spare))
        context.load("glQueryCounter", c_uint, c_uint)(kept, _TIMESTAMP)  # it exists once used
        return c_uint(kept)

    def is_present(self) -> bool:
        if not (self._is_sampler(self._sampler) and self._is_query(self._query)):
            return False
        self._read_sampler(self._sampler, _MIN_LOD, byref(number := c_float()))
        return number.value == self._number

    def release(self) -> None:
        self._delete_samplers(1, byref(self._sampler))
        self._delete_queries(1, byref(self._query))
        self._query_names.discard(self._query.value)
