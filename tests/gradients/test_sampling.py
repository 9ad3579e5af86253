"""Many points gather whole cells of an image, and few gather single pixels. Both must agree."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glbackend as gb
from glbackend.gradients import sampling


def grid(*size, **options):
    points = (6, 7, 2)[: len(size)]
    return partial(gb.grid_sample, **options), (2, *size, 3), (2, *points, len(size)), 0


def transform(**options):
    function = partial(gb.transform, interpolation="bilinear", **options)
    return (
        lambda x, t: function(x, t * ([0.4] * 6 + [0.01] * 2)),
        (2, 5, 6, 4),
        (2, 8),
        np.eye(3).flat[:8],
    )


def crop(image, boxes):
    return gb.crop_and_resize(image, boxes * 0.4, [1, 0, 1], (4, 5))


CASES = {
    "zeros": grid(5, 4),
    "border": grid(1, 4, padding_mode="border"),
    "reflection": grid(5, 4, padding_mode="reflection", align_corners=True),
    "volume": grid(3, 4, 2),
    "filled": transform(fill_value=7.0),
    "wrapped": transform(fill_mode="wrap"),
    "crops": (crop, (2, 5, 6, 2), (3, 4), [0.5, 0.5, 2, 2]),
}


@pytest.mark.parametrize("name", CASES)
def test_cells_and_pixels_give_the_same_gradients(name, rng, monkeypatch):
    function, images_shape, places_shape, centre = CASES[name]
    images, places = rng.normal(size=images_shape), rng.normal(centre, 0.7, places_shape)
    dy = rng.normal(size=function(gb.tensor(images), gb.tensor(places)).shape)
    found = []
    for elements in (0, 10**6):
        monkeypatch.setattr(sampling, "_CELL_ELEMENTS_A_TAP", elements)
        found.append([item.numpy() for item in gb.vjp(function, images, places)[1](dy)])
    for by_pixels, by_cells in zip(*found, strict=True):
        assert by_pixels.any()
        assert_allclose(by_cells, by_pixels, rtol=0, atol=1e-5 * np.abs(by_pixels).max())


def test_cells_that_no_tensor_could_hold_are_not_made():
    def gradient(seed):
        images = gb.broadcast_to(seed, (1, 8192, 8192, 1))
        points = gb.broadcast_to(seed, (1, 2048, 2048, 2))
        samples, pullback = gb.vjp(lambda images: gb.grid_sample(images, points), images)
        return pullback(samples)[0]

    assert gb.trace(gradient, gb.ones(1)).results[0].size == 8192**2
