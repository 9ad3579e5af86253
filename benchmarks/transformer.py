"""A transformer with random weights: MiniLM's size as an encoder, and one cached decoder step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import glbackend as gb

from .timing import values

ENCODER, DECODER = "Transformer encoder, 64 tokens", "Decoder step, cache of 256"
LAYERS, WIDTH, HEADS, TOKENS, CACHE = 6, 384, 12, 64, 256
POSITION = 100
Calls = dict[str, Callable[[], np.ndarray]]
Encoder = Callable[[np.ndarray], np.ndarray]


class Library(NamedTuple):
    """The few things that the two libraries spell differently."""

    array: Callable[[np.ndarray], Any]
    layer_norm: Callable[[Any], Any]
    gelu: Callable[[Any], Any]
    attention: Callable[..., Any]
    write: Callable[[Any, Any, Any], Any]  # a row into a cache, at a position


class Transformer:
    def __init__(self, library: Library) -> None:
        self._library = library
        shapes = [(WIDTH, WIDTH)] * 4 + [(4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH)]  # [out, in]
        self._layers = [
            [library.array(values(s, 6 * n + i) / s[1] ** 0.5) for i, s in enumerate(shapes)]
            for n in range(LAYERS)
        ]

    def caches(self) -> list[Any]:
        shape = (HEADS, CACHE, WIDTH // HEADS)
        return [[self._library.array(values(shape, i)) for i in (0, 1)] for _ in range(LAYERS)]

    def encode(self, x: Any) -> Any:
        for layer in self._layers:
            x = self._finish(layer, x, self._library.attention(*self._project(layer, x), None))
        return x

    def step(self, caches: list[Any], x: Any, position: Any, mask: Any) -> tuple[list[Any], Any]:
        library, written = self._library, []
        for layer, cache in zip(self._layers, caches, strict=True):
            query, *rows = self._project(layer, x)
            written.append(
                [library.write(*pair, position) for pair in zip(cache, rows, strict=True)]
            )
            x = self._finish(layer, x, library.attention(query, *written[-1], mask))
        return written, x

    def _project(self, layer: list[Any], x: Any) -> list[Any]:
        x = self._library.layer_norm(x)
        return [(x @ w.T).reshape(x.shape[0], HEADS, -1).swapaxes(0, 1) for w in layer[:3]]

    def _finish(self, layer: list[Any], x: Any, heads: Any) -> Any:
        library, (merge, up, down) = self._library, layer[3:]
        x = x + heads.swapaxes(0, 1).reshape(x.shape) @ merge.T
        return x + library.gelu(library.layer_norm(x) @ up.T) @ down.T


def _calls(library: Library, encode: Any, step: Any, caches: Any, read: Any) -> Calls:
    tokens, mask = values((TOKENS, WIDTH), 0), np.arange(CACHE)[None] <= POSITION

    def decode() -> np.ndarray:
        inputs = library.array(tokens[:1]), np.int32(POSITION), library.array(mask)
        caches[:], result = step(caches, *inputs)
        return read(result)

    return {ENCODER: lambda: read(encode(library.array(tokens))), DECODER: decode}


def _glbackend_library() -> Library:
    def write(cache: gb.Tensor, row: gb.Tensor, position: gb.Tensor) -> gb.Tensor:
        return gb.dynamic_update_slice(cache, row, [0, position, 0])

    return Library(gb.tensor, gb.layer_norm, gb.gelu, gb.attention, write)


def encoder_in_glbackend(*, pins_length: bool = False) -> Encoder:
    """`len` gives a plain number, so a function that calls it is recorded for each length."""
    model = Transformer(_glbackend_library())
    encode = gb.jit((lambda x: model.encode(x[: len(x)])) if pins_length else model.encode)
    return lambda tokens: encode(tokens).numpy()


def in_glbackend() -> Calls:
    library = _glbackend_library()
    model = Transformer(library)
    compiled = gb.jit(model.encode), gb.jit(model.step, donate=0)
    return _calls(library, *compiled, model.caches(), gb.Tensor.numpy)


def _torch_library(torch: Any, device: str) -> Library:
    functional = torch.nn.functional

    def write(cache: Any, row: Any, position: int) -> Any:
        cache[:, position] = row[:, 0]
        return cache

    return Library(
        lambda array: torch.tensor(array, device=device),
        lambda x: functional.layer_norm(x, (WIDTH,)),
        functional.gelu,
        functional.scaled_dot_product_attention,
        write,
    )


def encoder_in_torch(torch: Any) -> Encoder:
    model = Transformer(_torch_library(torch, "cpu"))
    return lambda tokens: model.encode(torch.tensor(tokens)).numpy()


def in_torch(torch: Any, device: str) -> Calls:
    library = _torch_library(torch, device)
    model = Transformer(library)
    return _calls(library, model.encode, model.step, model.caches(), lambda x: x.cpu().numpy())
