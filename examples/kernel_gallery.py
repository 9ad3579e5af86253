"""Four kernels on a picture, each above the gradient of its sum.

Keys 1 to 4, or left and right, choose a kernel. Up and down change its parameter.
"""

import math

import glbackend as gb
from glbackend import viz
from glbackend.pictures import DEFAULT_PICTURE, read_picture

PANEL, HEIGHT, GAP = 224, 168, 10


def normalize(x, strength):
    return gb.local_response_normalization(x, depth_radius=2, bias=0.05, alpha=strength, beta=0.5)


def shrink(x, scale):
    return gb.resize_nearest_neighbor(x, [max(1, round(side * scale)) for side in x.shape[:2]])


def compare(x, shift):
    """Against a copy of itself, moved to the right and held constant."""
    paddings = [(0, 0), (min(round(shift), x.shape[1]), 0), (0, 0)]
    moved = gb.mirror_pad(x, paddings, "symmetric")[:, : x.shape[1]]
    return gb.squared_difference(x, gb.stop_gradient(moved))


def brighten(x, gain):
    return gb.expm1(gain * x)


# Kernel, function, and its parameter's name, least value and greatest value.
KERNELS = [
    ("LRN", normalize, "alpha", 0.1, 10.0),
    ("ResizeNearestNeighbor", shrink, "scale", 0.06, 0.8),
    ("SquaredDifference", compare, "shift", 1.0, 16.0),
    ("Expm1", brighten, "gain", 1.0, 12.0),
]


def forward_and_gradient(function, x, parameter):
    y, pullback = gb.vjp(lambda x: function(x, parameter), x)
    return y, pullback(gb.ones_like(y))[0]


def root_mean_square(x):
    return gb.sqrt(gb.mean(x * x)) + 1e-12


def heat(gradient):
    """Orange where a brighter pixel would raise the sum, and blue where it would lower it."""
    value = gb.mean(gradient, -1, True)
    value = value / root_mean_square(value)
    return gb.tanh(gb.relu(value) * [1.1, 0.5, 0.14] + gb.relu(-value) * [0.14, 0.55, 1.1])


def steer(keys, chosen, dials):
    for key in keys:
        if key in ("1", "2", "3", "4"):
            chosen = int(key) - 1
        chosen = (chosen + {"right": 1, "left": -1}.get(key, 0)) % len(KERNELS)
        dials[chosen] = min(1, max(0, dials[chosen] + {"up": 0.05, "down": -0.05}.get(key, 0)))
    return chosen


def main(argv=None):
    parser = viz.parser(__doc__)
    parser.add_argument("picture", nargs="?", default=DEFAULT_PICTURE)
    options = parser.parse_args(argv)
    size = (4 * (PANEL + GAP) + GAP, 2 * HEIGHT + 92)
    chosen, dials, results = 0, [0.5] * len(KERNELS), {}

    with viz.open_canvas(options, "Kernel gallery", size, frames=41) as canvas:
        x = gb.tensor(read_picture(options.picture, longest_side=PANEL))
        for frame in canvas.frames():
            chosen = steer(canvas.keys, chosen, dials)
            if options.out:  # nobody is at the keys
                dials = [0.5 + 0.5 * math.sin(frame * math.pi / 20)] * len(KERNELS)
            for index, (name, function, label, least, greatest) in enumerate(KERNELS):
                parameter = least * (greatest / least) ** dials[index]
                y, gradient = forward_and_gradient(function, x, parameter)
                results[name] = parameter, y, gradient

                left = GAP + index * (PANEL + GAP)
                color = (1.0, 0.68, 0.26) if index == chosen else (0.86, 0.88, 0.92)
                canvas.text(f"{index + 1}  {name}", left, 8, 16, color)
                canvas.text(f"{label} = {parameter:.2f}", left, 29, 13, color)
                canvas.draw(0.5 * y / root_mean_square(y), (left, 50, PANEL, HEIGHT))
                canvas.text("gradient", left, HEIGHT + 60, 13)
                canvas.draw(heat(gradient), (left, HEIGHT + 82, PANEL, HEIGHT))

        return {name: (p, y.numpy(), dx.numpy()) for name, (p, y, dx) in results.items()}


if __name__ == "__main__":
    main()
