"""Recover a picture by gradient descent through resize, LRN, expm1 and squared difference."""

from __future__ import annotations

import argparse

import numpy as np
from tqdm import trange

from .. import ops
from ..common.dtypes import Array
from ..common.files import as_path
from ..common.shapes import as_int
from ..compiler import jit
from ..engine import Tensor, backend, tensor
from ..engine.autodiff import grad, value_and_grad
from ..pictures import DEFAULT_PICTURE, read_picture, write_picture
from ..pictures.writing import picture_format
from ._destination import check_destination

_RADIUS, _BIAS, _ALPHA, _BETA = 1, 1.0, 0.5, 0.5
_LEARNING_RATE, _MOMENTUM = 0.05, 0.6


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("image", nargs="?", type=as_path, default=DEFAULT_PICTURE, help="a PNG or JPEG file")
    add("--out", type=as_path, default="demo.png", help="where to write (default: %(default)s)")
    add("--steps", type=int, default=60, help="steps of descent (default: %(default)s)")
    add("--max-side", type=int, default=768, help="shrink larger pictures (default: %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    steps = as_int(arguments.steps, "--steps", minimum=1)
    longest_side = as_int(arguments.max_side, "--max-side", minimum=1)
    check_destination(arguments.out, inputs=[arguments.image])
    picture_format(arguments.out)
    picture = read_picture(arguments.image, longest_side=longest_side)
    print(f"renderer: {backend().renderer}")
    print(f"picture: {picture.shape[1]} x {picture.shape[0]}")

    observed = _observe(tensor(picture))
    noise = np.random.default_rng(0).random(picture.shape, np.float32)
    found = grad(_loss)(noise, observed).numpy()
    expected = _numpy_gradient(noise, observed.numpy())
    error = np.abs(found - expected).max() / np.abs(expected).max()
    print(f"gradient error against NumPy: {error:.1e}")

    recovered = _descend(tensor(noise), observed, steps).numpy()
    print(f"largest pixel error: {255 * np.abs(recovered - picture).max():.2f} of 255")
    write_picture(arguments.out, np.concatenate([picture, recovered], axis=1))
    print(f"wrote {arguments.out}: the target on the left, the result on the right")
    return 0


def _observe(picture: Tensor) -> Tensor:
    """All that the descent gets to see of the picture."""
    size = [side * 3 // 2 for side in picture.shape[:2]]
    enlarged = ops.resize_nearest_neighbor(picture, size)
    return ops.expm1(ops.local_response_normalization(enlarged, _RADIUS, _BIAS, _ALPHA, _BETA))


def _loss(guess: Tensor, observed: Tensor) -> Tensor:
    return ops.sum(ops.squared_difference(_observe(guess), observed))


def _descend(guess: Tensor, observed: Tensor, steps: int) -> Tensor:
    @jit
    def step(guess: Tensor, velocity: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        loss, gradient = value_and_grad(_loss)(guess, observed)
        velocity = _MOMENTUM * velocity - _LEARNING_RATE * gradient
        return guess + velocity, velocity, loss / observed.size

    velocity = ops.zeros(guess.shape)
    with trange(steps, desc="descending", leave=False) as progress:
        for index in progress:
            guess, velocity, loss = step(guess, velocity)
            if index % max(1, steps // 8) == 0 or index == steps - 1:
                progress.write(f"step {index + 1:4}  loss {loss.item():.3e}")
    return guess


def _numpy_gradient(guess: Array, observed: Array) -> Array:
    """The gradient of `_loss`, derived by hand and computed in float64."""
    sides = zip(guess.shape[:2], observed.shape[:2], strict=True)
    picked = np.ix_(*(np.arange(new) * old // new for old, new in sides))
    channels = np.arange(guess.shape[2])
    near = np.abs(channels[:, None] - channels) <= _RADIUS

    x = guess[picked].astype(np.float64)
    norm = _BIAS + _ALPHA * (x * x) @ near
    y = x / norm**_BETA
    dy = 2 * (np.expm1(y) - observed) * np.exp(y)
    dx = dy / norm**_BETA - 2 * _ALPHA * _BETA * x * ((dy * y / norm) @ near)
    gradient = np.zeros(guess.shape)
    np.add.at(gradient, picked, dx)
    return gradient
