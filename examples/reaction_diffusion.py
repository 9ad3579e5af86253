"""Gray-Scott reaction-diffusion: built-in ops spread two chemicals, and one custom kernel reacts.

Drag the mouse to stir. Space starts again.
"""

import math
from dataclasses import dataclass

import numpy as np

import glbackend as gb
from glbackend import viz

ZOOM, STEPS_PER_FRAME = 3, 16

# A 3 x 3 filter for each chemical: its Laplacian, times how fast it spreads.
LAPLACIAN = np.array([[0.05, 0.2, 0.05], [0.2, -1.0, 0.2], [0.05, 0.2, 0.05]])
DIFFUSION = LAPLACIAN.reshape(3, 3, 1, 1) * [[0.7], [0.35]]


@dataclass(frozen=True)
class ReactProgram(gb.GPGPUProgram):
    """Dye eats food and so makes more dye. The state holds the lack of food, and the dye."""

    variable_names = ("state", "brush")
    output_shape: tuple[int, ...]
    feed: gb.Uniform[tuple[float, float]]  # at the left edge and at the right
    kill: gb.Uniform[tuple[float, float]]
    user_code = """
        void main() {
          ivec3 at = getOutputCoords();
          float hunger = getState(at.x, at.y, 0), dye = getState(at.x, at.y, 1);

          float across = float(at.y) / float(outShape.y);
          float fed = mix(feed.x, feed.y, across), killed = mix(kill.x, kill.y, across);
          float eaten = (1.0 - hunger) * dye * dye;
          vec2 next = vec2(hunger, dye) + eaten - vec2(fed * hunger, (fed + killed) * dye);

          // The brush is a row, a column and a radius.
          if (distance(vec2(at.xy), vec2(getBrush(0), getBrush(1))) < getBrush(2)) {
            next = vec2(0.5, 0.25);
          }
          setOutput(next[at.z]);
        }
    """


@gb.register_kernel("React")
def react(backend, state, brush, *, feed=(0.026, 0.052), kill=(0.0565, 0.0625)):
    return backend.run_webgl_program(ReactProgram(state.shape, feed, kill), [state, brush])


@gb.jit  # the brush changes from frame to frame, so it comes as an array and not as uniforms
def advance(state, brush):
    for _ in range(STEPS_PER_FRAME):
        walled = gb.mirror_pad(state, [(1, 1), (1, 1), (0, 0)], "symmetric")
        spread = state + gb.depthwise_conv2d(walled, DIFFUSION)
        state = gb.run_kernel("React", [spread, brush])
    return state


@gb.jit
def shade(state):
    """Colour the dye like coral in deep water, and light it from the top left."""
    height, width, _ = state.shape
    dye = gb.resize_bilinear(state[:, :, 1:], (ZOOM * height, ZOOM * width), False, True)
    slope = gb.pad(dye[2:, 2:] - dye[:-2, :-2], [(1, 1), (1, 1), (0, 0)])
    across = gb.linspace(0, 1, ZOOM * width).reshape(-1, 1)
    coral = 0.62 + 0.38 * gb.cos(3.6 * across + [3.0, 0.9, -0.4])
    water = gb.tensor([0.03, 0.06, 0.14]) + dye * [0.1, 0.4, 0.9]
    cover = gb.sigmoid(45 * (dye - 0.17))
    return (1 - cover) * water + cover * coral * (0.35 + 1.6 * dye) + 3 * cover * slope


def main(argv=None):
    parser = viz.parser(__doc__)
    parser.add_argument(
        "--size", type=viz.positive, nargs=2, default=(256, 144), metavar=("W", "H")
    )
    options = parser.parse_args(argv)
    width, height = options.size
    size = (ZOOM * width, ZOOM * height)

    with viz.open_canvas(options, "Reaction-diffusion", size, frames=150) as canvas:
        state = calm = gb.zeros((height, width, 2))
        for frame in canvas.frames():
            if " " in canvas.keys:
                state = calm
            if canvas.pointer:
                brush = canvas.pointer[1] / ZOOM, canvas.pointer[0] / ZOOM, 6
            else:  # an unseen hand draws a figure of eight to begin with
                turn = frame * math.tau / 60
                row, column = 0.5 + 0.3 * math.sin(2 * turn), 0.5 + 0.4 * math.sin(turn)
                brush = row * height, column * width, 6 if frame < 60 else 0
            state = advance(state, np.array(brush, np.float32))
            canvas.draw(shade(state), smooth=True)
        final = state.numpy()

    print(f"dye covers {np.mean(final[..., 1] > 0.17):.1%} of the dish")
    return final


if __name__ == "__main__":
    main()
