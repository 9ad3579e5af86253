"""A moderngl scene is drawn small, and a network enlarges each frame without leaving the GPU.

The network is a TF.js model that takes a batch of RGB pictures, or else one trained at start-up.
"""

import itertools
from pathlib import Path

import moderngl
import numpy as np
from tqdm import trange

import glbackend as gb
from glbackend import viz

SHADERS = Path(__file__).with_name("shaders")
PANEL, GAP = 384, 10
optimizer = gb.optimizers.adam(0.004, epsilon=1e-9)


class Scene:
    """Plain moderngl, which knows nothing of glbackend."""

    def __init__(self, ctx, size):
        self.ctx = ctx
        self.texture = ctx.texture(size, 4)
        self.framebuffer = ctx.framebuffer(self.texture, ctx.depth_renderbuffer(size))
        self.program = ctx.program(*((SHADERS / f"knot.{s}").read_text() for s in ("vert", "frag")))
        self.program["aspect"] = size[0] / size[1]
        cells = np.indices((192, 24)).reshape(2, -1, 1).transpose(1, 2, 0)
        corners = (cells + np.array([(0, 0), (1, 0), (0, 1), (0, 1), (1, 0), (1, 1)])) / (192, 24)
        self.mesh = ctx.vertex_array(self.program, ctx.buffer(corners.astype("f4").tobytes()), "uv")

    def render(self, time):
        self.framebuffer.use()
        self.framebuffer.clear(0.13, 0.14, 0.2, 1.0)
        self.ctx.enable_only(moderngl.DEPTH_TEST)
        self.program["time"] = time
        self.mesh.render()
        return self.texture


def photograph(scene, time):
    """The frame as a batch of one, without alpha."""
    return gb.from_texture(scene.render(time))[None, :, :, :3]


def enlarge(images):
    return gb.resize_bilinear(images, [2 * side for side in images.shape[1:3]], False, True)


def network(layers, images):
    """Bilinear enlargement, plus a learnt correction for each pixel's four quarters."""
    detail = images - gb.avg_pool(images, 3, 1, "same")
    x = gb.mirror_pad(8 * detail, [(0, 0), (3, 3), (3, 3), (0, 0)])
    for kernel, bias in layers[:-1]:
        x = gb.relu(gb.conv2d(x, kernel) + bias)
    kernel, bias = layers[-1]
    return enlarge(images) + 0.25 * gb.depth_to_space(gb.conv2d(x, kernel) + bias, 2)


@gb.jit
def train_step(layers, state, small, large):
    gradients = gb.grad(lambda layers: gb.mean_squared_error(large, network(layers, small)))(layers)
    return optimizer.update(layers, gradients, state)


def train(ctx, small_scene, steps):
    """Learn from the scene itself, drawn at four times the size and averaged down to twice."""
    rng = np.random.default_rng(0)
    fine_scene = Scene(ctx, tuple(4 * side for side in small_scene.texture.size))

    def example(time):
        return photograph(small_scene, time), gb.avg_pool(photograph(fine_scene, time), 2, 2)

    layers = [
        (gb.tensor(rng.standard_normal((3, 3, m, n)) / np.sqrt(9 * m)), gb.zeros([n]))
        for m, n in itertools.pairwise([3, 16, 16, 12])
    ]
    layers[-1] = (0 * layers[-1][0], layers[-1][1])  # start with no correction
    state = optimizer.init(layers)
    for step in trange(steps, desc="training", leave=False, disable=None):
        state["learning_rate"] = gb.tensor(optimizer.learning_rate * (1 - step / steps))
        layers, state = train_step(layers, state, *example(rng.uniform(0, 2 * np.pi)))

    small, large = example(1.0)
    errors = [gb.mean_squared_error(large, y) for y in (enlarge(small), network(layers, small))]
    print(f"squared error on a new frame: bilinear {errors[0]:.6f}, network {errors[1]:.6f}")
    return gb.jit(lambda images: network(layers, images))


def main(argv=None):
    parser = viz.parser(__doc__)
    parser.add_argument("model", nargs="?", help="a TF.js model's JSON file or folder")
    parser.add_argument("--range", type=float, nargs=2, default=(0, 1), help="its black and white")
    parser.add_argument("--side", type=viz.positive, default=96, help="of the frames, in pixels")
    parser.add_argument(
        "--steps", type=viz.positive, default=400, help="of training, without a model"
    )
    options = parser.parse_args(argv)
    black, white = options.range if options.model else (0, 1)
    size = (2 * (PANEL + GAP) + GAP, PANEL + 42)

    with viz.open_canvas(options, "Upscaling a scene", size, frames=60) as canvas:
        # The canvas has called gb.attach(canvas.ctx), so the weights go to the scene's context.
        if options.model:
            model = gb.load_model(options.model)
            shape = model.inputs[0].shape or (None,) * 4
            if len(shape) != 4:
                parser.error(f"the model must take pictures, not {model.inputs[0]}")
            height, width = (side or options.side for side in shape[1:3])
            scene, predict = Scene(canvas.ctx, (width, height)), model.predict
        else:
            scene = Scene(canvas.ctx, (options.side, options.side))
            predict = train(canvas.ctx, scene, options.steps)

        output = None
        for frame in canvas.frames():
            small = photograph(scene, frame * np.pi / 90)
            large = predict(black + (white - black) * small)
            if isinstance(large, dict):  # a model with several outputs
                large = next(iter(large.values()))
            output = large.to_texture(output)  # allocated once, then written into

            canvas.text("Rendered at {} x {}".format(*scene.texture.size), GAP, 8, 16)
            canvas.draw(scene.texture, (GAP, 32, PANEL, PANEL))
            canvas.text("From the network, {} x {}".format(*output.size), PANEL + 2 * GAP, 8, 16)
            box = (PANEL + 2 * GAP, 32, PANEL, PANEL)
            canvas.draw(output, box, value_range=(black, white), smooth=True)


if __name__ == "__main__":
    main()
