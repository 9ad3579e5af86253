"""A moderngl scene is drawn small, and a network enlarges each frame without leaving the GPU.

The network is a model that takes a batch of RGB pictures, or else one that learns as you watch.
"""

import math
import time
from pathlib import Path

import moderngl
import numpy as np
from tqdm import trange

import glbackend as gb
from glbackend import viz

SHADERS = Path(__file__).with_name("shaders")
PANEL, GAP = 384, 10
SCALE = 4
LAYERS = [(3, 6, 24), (3, 24, 24), (3, 24, 32), (1, 32, 3 * SCALE**2)]  # filter's side, in, out
MARGIN = sum(side // 2 for side, _, _ in LAYERS)  # the pixels around each that the network sees
CROPS, CROP = 4, 16  # pieces of frames in a training step, and their side
TRAINING_SECONDS = 0.2  # between two frames of a window
optimizer = gb.optimizers.adam(0.004, epsilon=1e-9)


class Scene:
    """Plain moderngl, which knows nothing of glbackend."""

    def __init__(self, ctx, size):
        self.ctx = ctx
        self.texture = ctx.texture(size, 4)
        self.resolved = ctx.framebuffer(self.texture)
        self.multisampled = ctx.framebuffer(
            ctx.renderbuffer(size, samples=4), ctx.depth_renderbuffer(size, samples=4)
        )
        self.program = ctx.program(*((SHADERS / f"knot.{s}").read_text() for s in ("vert", "frag")))
        self.program["aspect"] = size[0] / size[1]
        cells = np.indices((192, 24)).reshape(2, -1, 1).transpose(1, 2, 0)
        corners = (cells + np.array([(0, 0), (1, 0), (0, 1), (0, 1), (1, 0), (1, 1)])) / (192, 24)
        self.mesh = ctx.vertex_array(self.program, ctx.buffer(corners.astype("f4").tobytes()), "uv")

    def render(self, angle):
        self.multisampled.use()
        self.multisampled.clear(0.13, 0.14, 0.2, 1.0)
        self.ctx.enable_only(moderngl.DEPTH_TEST)
        self.program["time"] = angle
        self.mesh.render()
        self.ctx.copy_framebuffer(self.resolved, self.multisampled)
        return self.texture


def photograph(scene, angle):
    """The frame as a batch of one, without alpha."""
    return gb.from_texture(scene.render(angle))[None, :, :, :3]


def bilinear(images):
    return gb.resize_bilinear(images, [SCALE * side for side in images.shape[1:3]], False, True)


def features_of(images):
    """What the network reads: each pixel's difference from its neighbours, and its colour."""
    detail = images - gb.avg_pool(images, 3, 1, "same")
    features = gb.concat([8 * detail, 2 * images - 1], -1)
    return gb.mirror_pad(features, [(0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)])


def corrections(layers, x):
    """For each small pixel, what to add to the SCALE x SCALE pixels that bilinear makes of it."""
    for kernel, bias in layers[:-1]:
        x = gb.relu(gb.conv2d(x, kernel) + bias)
    kernel, bias = layers[-1]
    return 0.1 * (gb.conv2d(x, kernel) + bias)


@gb.jit
def network(layers, images):
    return bilinear(images) + gb.depth_to_space(corrections(layers, features_of(images)), SCALE)


@gb.jit
def train_step(layers, state, features, wanted, corners):
    def crops(views, side):
        size = (1, side, side, views.shape[3])
        return gb.concat([gb.dynamic_slice(views, corner, size) for corner in corners])

    side = min(CROP, wanted.shape[1])
    x, y = crops(features, side + 2 * MARGIN), crops(wanted, side)
    # Absolute errors leave fewer halos around edges than squared ones do.
    gradients = gb.grad(lambda layers: gb.absolute_difference(y, corrections(layers, x)))(layers)
    return optimizer.update(layers, gradients, state)


class Student:
    """A network that learns from the scene itself, drawn both small and at full size."""

    def __init__(self, scene, steps):
        self.rng = np.random.default_rng(0)
        self.scenes = scene, Scene(scene.ctx, tuple(SCALE * side for side in scene.texture.size))
        self.views = max(2, min(32, 300_000 // scene.texture.width**2))  # frames kept to learn from
        self.layers = [
            (gb.tensor(self.rng.standard_normal((k, k, m, n)) / (k * m**0.5)), gb.zeros([n]))
            for k, m, n in LAYERS
        ]
        self.layers[-1] = gb.tree_map(gb.zeros_like, self.layers[-1])  # start with no correction
        self.status = "drawing examples"
        self.lessons = self._lessons(steps)

    def predict(self, images):
        return network(self.layers, images)

    def learn(self, seconds):
        """Carry on for about this long, if there is more to learn."""
        deadline = time.monotonic() + seconds
        for _ in self.lessons:
            if time.monotonic() > deadline:
                break

    def _lessons(self, steps):
        features, wanted = [], []
        for angle in np.arange(self.views) * 2 * np.pi / self.views:
            small, large = (photograph(scene, angle) for scene in self.scenes)
            features.append(features_of(small))
            wanted.append(gb.space_to_depth(large - bilinear(small), SCALE))
            yield
        features, wanted = gb.concat(features), gb.concat(wanted)

        state, room = optimizer.init(self.layers), max(0, wanted.shape[1] - CROP)
        for step in trange(steps, desc="training", leave=False, disable=None):
            # Corners favour the middle, where the knot is.
            places = np.round(room * self.rng.beta(2, 2, (CROPS, 2)))
            views = self.rng.integers(self.views, size=CROPS)
            corners = np.column_stack([views, places, np.zeros(CROPS)]).astype(np.int32)
            state["learning_rate"] = gb.tensor(optimizer.learning_rate * (1 - step / steps))
            self.layers, state = train_step(self.layers, state, features, wanted, corners)
            self.status = f"training, {step / steps:.0%}"
            yield
        self.status = "trained"
        self._report()

    def _report(self):
        angle = 11 * np.pi / self.views  # halfway between two of the frames that it learnt from
        small, large = (photograph(scene, angle) for scene in self.scenes)
        errors = [gb.mean_squared_error(large, f(small)).item() for f in (bilinear, self.predict)]
        decibels = [-10 * math.log10(error) for error in errors]
        print("PSNR on a new frame: bilinear {:.1f} dB, network {:.1f} dB".format(*decibels))


def main(argv=None):
    parser = viz.parser(__doc__)
    parser.add_argument("model", nargs="?", help="a TF.js model's JSON file or folder")
    parser.add_argument("--range", type=float, nargs=2, default=(0, 1), help="its black and white")
    parser.add_argument("--side", type=viz.positive, default=96, help="of the frames, in pixels")
    parser.add_argument(
        "--steps", type=viz.positive, default=2000, help="of training, without a model"
    )
    options = parser.parse_args(argv)
    black, white = options.range if options.model else (0, 1)
    size = (2 * (PANEL + GAP) + GAP, PANEL + 42)

    with viz.open_canvas(options, "Upscaling a scene", size, frames=60) as canvas:
        # The canvas has called gb.attach(canvas.ctx), so the weights go to the scene's context.
        student = None
        if options.model:
            model = gb.load_model(options.model)
            shape = model.inputs[0].shape or (None,) * 4
            if len(shape) != 4:
                parser.error(f"the model must take pictures, not {model.inputs[0]}")
            height, width = (side or options.side for side in shape[1:3])
            scene = Scene(canvas.ctx, (width, height))
        else:
            scene = Scene(canvas.ctx, (options.side, options.side))
            model = student = Student(scene, options.steps)

        output = None
        for frame in canvas.frames():
            if student:  # a recording waits for the end of training, and a window watches it
                student.learn(math.inf if options.out else TRAINING_SECONDS)
            small = photograph(scene, frame * np.pi / 90)
            large = model.predict(black + (white - black) * small)
            if isinstance(large, dict):  # a model with several outputs
                large = next(iter(large.values()))
            output = large.to_texture(output)  # allocated once, then written into

            canvas.text("Bilinear, from {} x {}".format(*scene.texture.size), GAP, 8, 16)
            canvas.draw(scene.texture, (GAP, 32, PANEL, PANEL), smooth=True)
            title = "Network, to {} x {}".format(*output.size)
            canvas.text(f"{title} ({student.status})" if student else title, PANEL + 2 * GAP, 8, 16)
            box = (PANEL + 2 * GAP, 32, PANEL, PANEL)
            canvas.draw(output, box, value_range=(black, white), smooth=True)


if __name__ == "__main__":
    main()
