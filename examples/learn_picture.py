"""A small network learns a picture: it is given a pixel's position and answers with its colour."""

import itertools

import numpy as np

import glbackend as gb
from glbackend import viz
from glbackend.pictures import DEFAULT_PICTURE, read_picture

WAVES, WIDTH = 48, 64
PANEL, GAP = 320, 10
optimizer = gb.optimizers.adam(0.01)


def encode_positions(height, width, rng):
    """Sines and cosines of the position. From x and y alone, a network learns only a blur."""
    positions = np.indices((height, width)).reshape(2, -1).T / max(height, width)
    frequencies = rng.standard_normal((2, WAVES)) * np.geomspace(5, 90, WAVES)
    angles = gb.tensor(positions) @ frequencies
    return gb.concat([gb.sin(angles), gb.cos(angles)], axis=1)


def new_layers(sizes, rng):
    return [
        (gb.tensor(rng.standard_normal((m, n)) / np.sqrt(m)), gb.zeros([n]))
        for m, n in itertools.pairwise(sizes)
    ]


def network(layers, x):
    for weights, bias in layers[:-1]:
        x = gb.relu(x @ weights + bias)
    weights, bias = layers[-1]
    return gb.sigmoid(x @ weights + bias)


def loss_of(layers, features, target):
    painted = network(layers, features).reshape(target.shape)
    return gb.mean(gb.squared_difference(painted, target)), painted


@gb.jit  # forward pass, backward pass and optimiser, captured once and then replayed
def train_step(layers, state, features, target):
    (loss, painted), gradients = gb.value_and_grad(loss_of, has_aux=True)(layers, features, target)
    return *optimizer.update(layers, gradients, state), loss, painted


def main(argv=None):
    parser = viz.parser(__doc__)
    parser.add_argument("picture", nargs="?", default=DEFAULT_PICTURE)
    parser.add_argument("--side", type=viz.positive, default=128, help="shrink the picture to this")
    options = parser.parse_args(argv)
    size = (2 * (PANEL + GAP) + GAP, 400)
    rng, losses = np.random.default_rng(0), []

    with viz.open_canvas(options, "Learning a picture", size, frames=300) as canvas:
        target = gb.tensor(read_picture(options.picture, longest_side=options.side))
        features = encode_positions(*target.shape[:2], rng)
        layers = new_layers([2 * WAVES, WIDTH, WIDTH, 3], rng)
        state = optimizer.init(layers)
        for step in canvas.frames():
            layers, state, loss, painted = train_step(layers, state, features, target)
            losses.append(loss.item())

            canvas.text("Target", GAP, 8, 16)
            canvas.draw(target, (GAP, 32, PANEL, 240), smooth=True)
            canvas.text(f"Network, step {step + 1}", PANEL + 2 * GAP, 8, 16)
            canvas.draw(painted, (PANEL + 2 * GAP, 32, PANEL, 240), smooth=True)
            canvas.plot(losses, (GAP, 282, size[0] - 2 * GAP, 108), log=True)
            canvas.text(f"loss {losses[-1]:.5f} (log scale)", size[0] - 180, 290)

    if losses:
        print(f"loss {losses[0]:.5f} -> {losses[-1]:.5f} in {len(losses)} steps")
    return losses


if __name__ == "__main__":
    main()
