"""`from_torch`, against the modules themselves."""

import sys

import numpy as np
import pytest
from onnx_graphs import floats

import glbackend as gb

needs_torch = pytest.mark.ci("torch")


def resnet(torch, nn):
    class ResNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 8, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
            self.block = nn.Sequential(nn.Conv2d(8, 8, 3, 1, 1, groups=2), nn.BatchNorm2d(8))
            self.block[1].running_mean.normal_()
            self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))

        def forward(self, x):
            x = self.stem(x)
            return self.head((x + self.block(x)).relu())

    return ResNet(), (3, 16, 16)


def vision_transformer(torch, nn):
    class VisionTransformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.patches = nn.Conv2d(3, 16, 4, 4)
            self.token, self.places = (nn.Parameter(torch.randn(1, n, 16)) for n in (1, 5))
            options = {"activation": "gelu", "batch_first": True, "norm_first": True}
            self.layer = nn.TransformerEncoderLayer(16, 2, 32, **options)

        def forward(self, x):
            tokens = [self.token.expand(x.shape[0], -1, -1), self.patches(x).flatten(2).mT]
            return self.layer(torch.cat(tokens, 1) + self.places)[:, 0]

    return VisionTransformer(), (3, 8, 8)


def u_net(torch, nn):
    class UNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.first = nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect")
            self.down = nn.Sequential(nn.AvgPool2d(2), nn.Conv2d(4, 8, 3, 2, 1), nn.GroupNorm(2, 8))
            self.up = nn.Sequential(
                nn.SiLU(), nn.ConvTranspose2d(8, 4, 2, 2), nn.Upsample(None, 2, "bilinear")
            )
            self.last = nn.Conv2d(8, 2, 1)

        def forward(self, x):
            x = self.first(x)
            return self.last(torch.cat([x, self.up(self.down(x))], 1))

    return UNet(), (3, 8, 12)


def lstm(torch, nn):
    class Reader(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(3, 4, num_layers=2, batch_first=True, bidirectional=True)

        def forward(self, x):
            return self.lstm(x)[0]

    return Reader(), (5, 3)


@needs_torch
@pytest.mark.parametrize("build", [resnet, vision_transformer, u_net, lstm])
def test_values_and_gradients_are_pytorchs(build):
    import torch

    torch.manual_seed(0)
    module, shape = build(torch, torch.nn)
    model = gb.from_torch(module, floats(2, *shape), ({0: torch.export.Dim.DYNAMIC},))
    assert all(part.training for part in module.modules())

    x = floats(3, *shape)
    expected = module.eval()(torch.tensor(x))
    np.testing.assert_allclose(model.predict(x), expected.detach(), atol=2e-5)
    expected.sin().sum().backward()
    gradients = gb.grad(lambda w: gb.sin(model.apply(w, x)).sum())(model.trainable_weights)
    assert gradients.keys() == dict(module.named_parameters()).keys()
    for name, parameter in module.named_parameters():
        np.testing.assert_allclose(gradients[name], parameter.grad, 1e-3, 1e-4, err_msg=name)


@needs_torch
def test_inputs_go_by_name_and_a_failed_export_gives_its_cause():
    import torch

    class Choice(torch.nn.Module):
        def forward(self, x, y, check=False):
            return x if check and x.sum() > 0 else x - y

    inputs = {"y": floats(3), "x": floats(3, seed=1)}
    (result,) = gb.from_torch(Choice(), inputs).predict(inputs).values()
    assert np.array_equal(result, inputs["x"] - inputs["y"])
    with pytest.raises(gb.ModelError, match=r"cannot export the module: .*data-dependent"):
        gb.from_torch(Choice(), (*inputs.values(), True))


@needs_torch
def test_a_tensor_that_is_returned_twice_is_two_outputs():
    import torch

    class Repeats(torch.nn.Module):
        def forward(self, x):
            y = -x
            return y, x, y

    x = floats(2)
    results = gb.from_torch(Repeats(), x).predict(x)
    assert np.array_equal(list(results.values()), [-x, x, -x])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(gb.ModelError, match=r"glbackend\[torch\]"):
        gb.from_torch(object(), ())
