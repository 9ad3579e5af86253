"""Find the stirring that makes a drop of ink flow into a picture, 300 steps later.

The fluid is simulated by `scan`, and the gradient of the last frame goes back through every step
to the first vortices. `checkpoint` keeps the memory level, and `vmap` moves the vortices and the
ink with one function.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import glbackend as gb
import glbackend.numpy as gnp
from glbackend import viz
from glbackend.pictures import read_picture

ZOOM, STEPS_A_BLOCK = 6, 20
TRAVEL = 0.35  # how far across the dish a speed of 1 carries the ink, over the whole run
BLUR = 0.002  # a little diffusion in each step keeps the differences stable


def sine_waves(size):
    """The waves that vanish at the dish's walls, as columns, and the Laplacian's value for each."""
    numbers = np.arange(1, size + 1)
    angles = np.pi * numbers / (size + 1)
    curvatures = 2 - 2 * np.cos(angles)
    waves = np.sqrt(2 / (size + 1)) * np.sin(np.outer(numbers, angles))
    return gb.tensor(waves), gb.tensor(curvatures[:, None] + curvatures)


def neighbours(field):
    """The values above, below, to the left and to the right of each cell."""
    edged = gb.pad(field, [(1, 1), (1, 1)])
    return edged[:-2, 1:-1], edged[2:, 1:-1], edged[1:-1, :-2], edged[1:-1, 2:]


def carried(field, down, across):
    """How a field changes in one step of this flow."""
    above, below, left, right = neighbours(field)
    spreading = BLUR + (down * down + across * across) / 2
    moving = down * (below - above) + across * (right - left)
    return spreading * (above + below + left + right - 4 * field) - moving / 2


def simulate(stirring, ink, blocks):
    """Return the ink after each block of steps. `stirring` weighs the first flow's long waves."""
    size = len(ink)
    waves, curvatures = sine_waves(size)
    pace = TRAVEL * size / (blocks * STEPS_A_BLOCK)

    def step(_, state):
        # The stream function's Laplacian is the vorticity, and the flow follows its contours.
        above, below, left, right = neighbours(
            waves @ (waves @ state[0] @ waves / curvatures) @ waves
        )
        down, across = (
            0.4 * gb.tanh(pace * slope / 0.8) for slope in (right - left, above - below)
        )
        return state + gb.vmap(carried, (0, None, None))(state, down, across)

    @gb.checkpoint
    def block(state, _):
        state = gb.fori_loop(0, STEPS_A_BLOCK, step, state)
        return state, state[1]

    weights = gb.pad(stirring, [(0, size - len(stirring))] * 2) * gb.sqrt(curvatures) * size
    return gb.scan(block, gb.stack([waves @ weights @ waves, ink]), length=blocks)[1]


def letter(size, text="S"):
    picture = Image.new("L", (size, size))
    font = ImageFont.load_default(0.8 * size)
    ImageDraw.Draw(picture).text((size / 2,) * 2, text, 255, font, "mm", stroke_width=size // 40)
    return np.asarray(picture, np.float32) / 255


def drop_for(target):
    """A disc in the middle, with as much ink as the target has."""
    rows, columns = np.indices(target.shape) - (len(target) - 1) / 2
    radius = np.sqrt(target.sum() / np.pi)
    return gb.sigmoid(1.5 * (radius - np.hypot(rows, columns)))


def mismatch(ink, target):
    """Compared at several scales, so that ink is drawn to places that it has not yet reached."""
    difference = (ink - target)[..., None]
    return sum(gnp.mean(gb.avg_pool(difference, n, 1, "same") ** 2) for n in (1, 5, 9))


def steer(canvas, target, blocks):
    """Take one step of the optimiser for each frame, and return the mismatches."""
    ink, optimizer = drop_for(target), gb.optimizers.adam(0.02)

    @gb.jit
    def improve(stirring, state):
        def loss(stirring):
            frames = simulate(stirring, ink, blocks)
            return mismatch(frames[-1], target), frames

        (error, frames), slope = gb.value_and_grad(loss, has_aux=True)(stirring)
        return *optimizer.update(stirring, slope, state), error, frames

    stirring = gb.zeros((min(len(target), 8),) * 2)
    state, errors = optimizer.init(stirring), []
    for _ in canvas.frames():
        stirring, state, error, frames = improve(stirring, state)
        errors.append(error.item())
        # The first drop, three moments of the flow, and the target.
        strip = gb.concat([ink, *(frames[n * (blocks - 1) // 3] for n in (1, 2, 3)), target], 1)
        canvas.draw(strip[..., None] * [0.9, 0.7, 0.3] + [0.05, 0.08, 0.16], smooth=True)
    return errors


def main(argv=None):
    parser = viz.parser(__doc__)
    parser.add_argument("picture", nargs="?", help="light shapes on black; by default a letter")
    parser.add_argument("--size", type=viz.positive, default=48, help="cells along each side")
    parser.add_argument("--blocks", type=viz.positive, default=15, help="of 20 steps each")
    options = parser.parse_args(argv)
    size, window = options.size, (5 * ZOOM * options.size, ZOOM * options.size)
    with viz.open_canvas(options, "Steering a fluid", window, frames=60) as canvas:
        given = options.picture and read_picture(options.picture, size=(size, size)).mean(-1)
        errors = steer(canvas, letter(size) if options.picture is None else given, options.blocks)
        peak = gb.memory().peak_bytes / 1e6
    print(f"the mismatch fell from {errors[0]:.4f} to {errors[-1]:.4f}; textures: {peak:.1f} MB")
    return errors


if __name__ == "__main__":
    main()
