"""`export_mpv` and `tiled` on PyTorch modules, and on files exported from them."""

import logging
from logging.handlers import BufferingHandler

import mpv
import numpy as np
import pytest

import glbackend as gb

pytestmark = pytest.mark.ci("torch, mpv")


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


def module_of(torch, forward, **layers):
    class Network(torch.nn.Module):
        def forward(self, x):
            return forward(self, x)

    network = Network()
    for name, layer in layers.items():
        network.add_module(name, layer)
    return network.eval()


def compact(torch):
    """It pads odd sides for its unshuffle, in a branch, and assigns to a channel."""
    nn, functional = torch.nn, torch.nn.functional

    def forward(self, x):
        rows, columns = x.shape[2:]
        if rows % 2 or columns % 2:
            x = functional.pad(x, (0, columns % 2, 0, rows % 2), "reflect")
        y = self.body(x) + functional.interpolate(x, scale_factor=2) * 0.8
        y[:, 1] = y[:, 1] * 0.5 + y[:, 2] * 0.3
        return y[:, :, : 2 * rows, : 2 * columns]

    layers = nn.Conv2d(12, 8, 3, 1, 1), nn.PReLU(8), nn.Conv2d(8, 48, 3, 1, 1)
    body = nn.Sequential(nn.PixelUnshuffle(2), *layers, nn.PixelShuffle(4))
    return module_of(torch, forward, body=body)


def u_net(torch):
    nn, functional = torch.nn, torch.nn.functional

    def forward(self, x):
        high = self.up(self.norm(self.down(x).movedim(1, 3)).movedim(3, 1))
        rows, columns = x.shape[2] - high.shape[2], x.shape[3] - high.shape[3]
        high = functional.pad(high, [columns // 2, columns - columns // 2, rows, 0])
        return (self.out(torch.cat([x, high], 1)) * 4).softmax(1)

    down = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(3, 6, 3, 1, 1), nn.AvgPool2d(3, 1, 1))
    layers = {"norm": nn.LayerNorm(6), "up": nn.ConvTranspose2d(6, 4, 2, 2)}
    return module_of(torch, forward, down=down, out=nn.Conv2d(7, 3, 3, 1, 1), **layers)


def result_of(torch, module, x):
    with torch.no_grad():
        return module(torch.tensor(x, dtype=torch.float32)).numpy()


@pytest.mark.parametrize("make", [compact, u_net])
def test_a_module_plays_at_odd_and_even_sizes(make, torch, display, rng, tmp_path):
    shader = gb.export_mpv(module := make(torch), tmp_path / "net.glsl")
    for shape, output in zip(((23, 38, 3), (24, 37, 3)), mpv.VIDEO_OUTPUTS, strict=True):
        frame = rng.integers(0, 256, shape, np.uint8)
        result = result_of(torch, module, frame.transpose(2, 0, 1)[None] / 255)
        wanted = 255 * result[0].transpose(1, 2, 0).clip(0, 1)
        shown = mpv.play(shader, frame, wanted.shape[:2], display=display, output=output)
        np.testing.assert_allclose(shown, wanted, atol=mpv.TOLERANCE)


def test_a_module_in_tiles(torch, rng):
    module, x = compact(torch), rng.random((1, 3, 141, 70), np.float32)
    in_tiles = gb.tiled(module, tile=64)
    for _ in range(2):  # the second time with other weights
        np.testing.assert_allclose(in_tiles(x).numpy(), result_of(torch, module, x), atol=1e-5)
        torch.nn.init.normal_(module.body[1].bias)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_a_file_from_the_older_exporter(torch, tmp_path):
    """It assigns to a channel with an index for every pixel."""
    file = tmp_path / "compact.onnx"
    torch.onnx.export(compact(torch), (torch.zeros(1, 3, 20, 28),), file, dynamo=False)
    assert mpv.check_model(str(file), 1) <= mpv.TOLERANCE


def test_a_refusal_names_the_layer(torch, tmp_path):
    block = torch.nn.Sequential(torch.nn.Conv2d(3, 3, 1), torch.nn.InstanceNorm2d(3))
    module = module_of(torch, lambda self, x: self.block(x), block=block)
    with pytest.raises(gb.ArgumentError, match=r"in the layer block\.1"):
        gb.export_mpv(module, tmp_path / "net.glsl")


def test_sizes_that_a_module_refuses_are_tried_in_silence(torch, tmp_path):
    log, handler = logging.getLogger("torch._subclasses.fake_tensor"), BufferingHandler(99)
    log.addHandler(handler)
    try:
        module = torch.nn.Sequential(torch.nn.PixelUnshuffle(2), torch.nn.PixelShuffle(2))
        gb.export_mpv(module, tmp_path / "net.glsl")
    finally:
        log.removeHandler(handler)
    assert not handler.buffer
