"""Objects left in an attached context, by which we know it again.

A handle is not enough: a new context often gets the address of the one destroyed before it.
"""

from __future__ import annotations

import secrets
from ctypes import byref, c_float, c_int, c_ubyte, c_uint, c_void_p
from typing import ClassVar

from .context import Context
from .queries import query_least

_MIN_LOD = 0x813A
_VERTEX_ARRAY_BINDING = 0x85B5
_HOSTS_NAMES = 1024  # drivers count from 1, and a host seldom holds more than this


class Marker:
    """A sampler that holds a random number, and a vertex array whose name no other marker has.

    The sampler alone would not do, since contexts can share it, as pyglet's do. None shares a
    vertex array, but a number in one could not be read without binding it.
    """

    _array_names: ClassVar[set[int]] = set()

    def __init__(self, context: Context) -> None:
        load = context.load
        self._is_sampler = load("glIsSampler", c_uint, result=c_ubyte)
        self._is_array = load("glIsVertexArray", c_uint, result=c_ubyte)
        self._read_sampler = load("glGetSamplerParameterfv", c_uint, c_uint, c_void_p)
        self._delete_samplers = load("glDeleteSamplers", c_int, c_void_p)
        self._delete_arrays = load("glDeleteVertexArrays", c_int, c_void_p)

        self._sampler, self._number = c_uint(), 2000 + secrets.randbelow(1 << 23)
        load("glGenSamplers", c_int, c_void_p)(1, byref(self._sampler))
        load("glSamplerParameterf", c_uint, c_uint, c_float)(self._sampler, _MIN_LOD, self._number)
        self._array = self._create_rare_array(context)

    def _create_rare_array(self, context: Context) -> c_uint:
        """The driver chooses names, so ask for more than are taken, and keep the highest."""
        names = (c_uint * (_HOSTS_NAMES + len(self._array_names) + 1))()
        context.load("glGenVertexArrays", c_int, c_void_p)(len(names), names)
        kept = max(set(names) - self._array_names)
        self._array_names.add(kept)
        spare = [name for name in names if name != kept]
        self._delete_arrays(len(spare), (c_uint * len(spare))(*spare))
        bound = query_least(context.load, _VERTEX_ARRAY_BINDING)
        context.bind_vertex_array(kept)  # it exists once bound
        context.bind_vertex_array(bound)
        return c_uint(kept)

    def is_present(self) -> bool:
        if not (self._is_sampler(self._sampler) and self._is_array(self._array)):
            return False
        self._read_sampler(self._sampler, _MIN_LOD, byref(number := c_float()))
        return number.value == self._number

    def release(self) -> None:
        self._delete_samplers(1, byref(self._sampler))
        self._delete_arrays(1, byref(self._array))
        self._array_names.discard(self._array.value)
