"""Fingerprint64, the hash behind TensorFlow's string buckets.

This reimplements the algorithm of Google's FarmHash (https://github.com/google/farmhash, MIT).
Sums and products may run past 64 bits here. They are cut back before anything shifts them right.
"""

from __future__ import annotations

import struct

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def fingerprint64(data: bytes) -> int:
    size = len(data)
    factor = _K2 + 2 * size
    if size > 64:
        return _fingerprint_blocks(data)
    if size > 16:
        a, b, d, c = _words(data[:16] + data[-16:])
        a *= _K2 if size > 32 else _K1
        y = _rotate(a + b, 43) + _rotate(c * factor, 30) + d * _K2
        z = _combine(y, a + _rotate(b + _K2, 18) + c * factor, factor)
        if size <= 32:
            return z
        e, f, g, h = _words(data[16:32] + data[-32:-16])
        e, g, h = e * factor, (y + g) * factor, (z + h) * factor
        return _combine(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)
    if size >= 8:
        a, b = _words(data[:8] + data[-8:])
        a += _K2
        return _combine(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    if size >= 4:
        a, b = struct.unpack("<2I", data[:4] + data[-4:])
        return _combine(size + 8 * a, b, factor)
    if size:
        y, z = data[0] + 256 * data[size // 2], size + 4 * data[-1]
        return _fold(y * _K2 ^ z * _K0) * _K2 & _MASK
    return _K2


def _fingerprint_blocks(data: bytes) -> int:
    """Takes 64 bytes at a time. The last block overlaps the one before, and is mixed harder."""
    x, y = 81 * _K2 + _words(data[:8])[0], 81 * _K1 + 113
    z = _fold(y * _K2 + 113) * _K2
    v0 = v1 = w0 = w1 = 0
    factor, weight = _K1, 1
    for start in range(0, len(data), 64):
        if start + 64 >= len(data):
            start, factor, weight = len(data) - 64, _K1 + 2 * (z & 0xFF), 9
            w0 += (len(data) - 1) % 64
            v0 += w0
            w0 += v0
        block = _words(data[start : start + 64])
        x = _rotate(x + y + v0 + block[1], 37) * factor ^ w1 * weight
        y = _rotate(y + v1 + block[6], 42) * factor + v0 * weight + block[5]
        z = _rotate(z + w0, 33) * factor
        v0, v1 = _absorb(block[:4], v1 * factor, x + w0)
        w0, w1 = _absorb(block[4:], z + w1, y + block[2])
        x, z = z, x
    first = _combine(v0, w0, factor) + _fold(y) * _K0 + z
    return _combine(first, _combine(v1, w1, factor) + x, factor)


def _words(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 8}Q", data)


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << 64 - bits) & _MASK


def _fold(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _combine(u: int, v: int, factor: int) -> int:
    return _fold((v ^ _fold((u ^ v) * factor)) * factor) * factor & _MASK


def _absorb(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    first = a + words[0]
    total = first + words[1] + words[2]
    mixed = _rotate(b + first + words[3], 21) + _rotate(total, 44) + first
    return (total + words[3]) & _MASK, mixed & _MASK
