"""A differentiable shader: gradient descent moves a GLSL pattern of blobs until it is a picture."""

from dataclasses import dataclass

import numpy as np

import glbackend as gb
from glbackend import viz
from glbackend.pictures import DEFAULT_PICTURE, read_picture

PANEL, GAP = 288, 10
optimizer = gb.optimizers.adam(0.02)

# How far a step of the optimiser moves each of a blob's centre, sharpness, colour and shear.
UNITS = np.array([0.1, 0.1, 60, 60, 0.4, 0.4, 0.4, 60], np.float32)


@dataclass(frozen=True)
class BlobsProgram(gb.GPGPUProgram):
    shader = "shaders/blobs.glsl"
    variable_names = ("blobs",)
    output_shape: tuple[int, ...]
    size: gb.Size[tuple[int, int]]
    count: gb.Size[int]
    loop_steps: int


@dataclass(frozen=True)
class BlobsGradProgram(BlobsProgram):
    shader = "shaders/blobs_grad.glsl"
    variable_names = ("blobs", "dy")
    block_texels = 2


@gb.register_kernel("Blobs")
def blobs_kernel(backend, blobs, *, height, width):
    program = BlobsProgram((height, width, 4), (width, height), len(blobs), loop_steps=len(blobs))
    return backend.run_webgl_program(program, [blobs])


@gb.register_kernel("BlobsGrad")
def blobs_grad_kernel(backend, blobs, dy):
    height, width, _ = dy.shape
    shape = (height, *blobs.shape)
    program = BlobsGradProgram(shape, (width, height), len(blobs), loop_steps=width)
    return backend.run_webgl_program(program, [blobs, dy])


@gb.register_gradient("Blobs", inputs_to_save=("blobs",))
def blobs_gradient(dy, blobs):
    return {"blobs": lambda: gb.run_kernel("BlobsGrad", [blobs, dy]).sum(0)}


def render(params, height, width):
    colors = gb.run_kernel("Blobs", [params * UNITS], {"height": height, "width": width})
    return 0.4 + colors[:, :, :3]


def scatter_blobs(count, height, width):
    rng = np.random.default_rng(0)
    centres = rng.random((count, 2)) * (width, height) / max(height, width)
    sharpness = np.sqrt(count) * rng.uniform(0.6, 2.4, (count, 1)).repeat(2, axis=1)
    colors = rng.normal(0, 0.12, (count, 3))
    return gb.tensor(np.hstack([centres, sharpness, colors, np.zeros((count, 1))]) / UNITS)


@gb.jit
def train_step(params, state, target):
    def loss_of(params):
        return gb.mean(gb.squared_difference(render(params, *target.shape[:2]), target))

    loss, gradient = gb.value_and_grad(loss_of)(params)
    return *optimizer.update(params, gradient, state), loss


def main(argv=None):
    parser = viz.parser(__doc__)
    parser.add_argument("picture", nargs="?", default=DEFAULT_PICTURE)
    parser.add_argument("--side", type=viz.positive, default=128, help="shrink the picture to this")
    parser.add_argument("--blobs", type=viz.positive, default=300)
    options = parser.parse_args(argv)
    size, losses = (3 * (PANEL + GAP) + GAP, 258), []
    boxes = [(GAP + index * (PANEL + GAP), 32, PANEL, 216) for index in range(3)]

    with viz.open_canvas(options, "Fitting a shader", size, frames=200) as canvas:
        target = gb.tensor(read_picture(options.picture, longest_side=options.side))
        height, width, _ = target.shape
        error = gb.check_gradient(lambda params: render(params, 9, 12), scatter_blobs(5, 9, 12))
        print(f"the shader's gradient agrees with finite differences to {error:.0e}")

        params = scatter_blobs(options.blobs, height, width)
        first, state = render(params, height, width), optimizer.init(params)
        for step in canvas.frames():
            params, state, loss = train_step(params, state, target)
            losses.append(loss.item())
            panels = {
                f"{options.blobs} random blobs": first,
                f"After {step + 1} steps": render(params, height, width),
                "Target": target,
            }
            for (caption, picture), box in zip(panels.items(), boxes, strict=True):
                canvas.text(caption, box[0], 8, 16)
                canvas.draw(picture, box, smooth=True)

    if losses:
        print(f"loss {losses[0]:.5f} -> {losses[-1]:.5f} in {len(losses)} steps")
    return losses


if __name__ == "__main__":
    main()
