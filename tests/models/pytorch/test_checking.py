"""`from_torch` refuses a model that differs from its module, and keeps the trace's guards."""

import pickle

import numpy as np
import pytest
from onnx_graphs import floats
from pytorch import as_module

import glbackend as gb

pytestmark = pytest.mark.ci("torch")


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


def test_a_difference_that_zeros_hide_is_found_and_placed(torch, monkeypatch):
    from glbackend.models.pytorch.mends import registry

    monkeypatch.delitem(registry._MENDS, torch.ops.aten.avg_pool2d.default)

    def forward(self, x):
        return self.pool(x.sin()).cos()

    module = as_module(forward, pool=torch.nn.AvgPool2d(2, divisor_override=3))
    place = r"on random inputs: its output 'cos' has .* aten.avg_pool2d.* in pool \(.*test_checking"
    with pytest.raises(gb.ModelError, match=place):
        gb.from_torch(module, torch.zeros(1, 1, 4, 4))
    assert gb.from_torch(module, torch.zeros(1, 1, 4, 4), check=False).outputs == ["cos"]


def test_a_difference_at_another_size_is_found(torch):
    def forward(self, x):
        return x * (1 if torch.compiler.is_exporting() or len(x) == 3 else 2)

    with pytest.raises(gb.ModelError, match=r"shapes \{'x': \(4,\)\}.*No single op differs"):
        gb.from_torch(as_module(forward), torch.ones(3), ({0: "length"},))


def test_a_module_that_keeps_state_is_refused_and_left_as_it_was(torch):
    module = as_module(lambda self, x: self.total.add_(x) * 2, total=torch.zeros(3))
    with pytest.raises(gb.ModelError, match="changes total in evaluation mode"):
        gb.from_torch(module, torch.ones(3))
    assert not module.total.any()


def test_chance_half_floats_and_narrow_domains_are_no_differences(torch):
    def forward(self, x):
        assert torch.compiler.is_exporting() or x.min() >= 0
        return x + torch.randn_like(x), self.layer(x.bfloat16()).tanh(), (x * 1e4).exp2().sin() > 2

    module = as_module(forward, layer=torch.nn.Linear(64, 8).bfloat16())
    before = torch.get_rng_state()
    model = gb.from_torch(module, torch.zeros(2, 64))
    assert torch.equal(before, torch.get_rng_state())
    model.weights = module.state_dict()
    assert model.weights["layer.bias"].tolist() == module.layer.bias.tolist()


def test_sizes_that_would_take_another_branch_are_refused(torch):
    def forward(self, x):
        rows = x[:4] if x.shape[0] >= 4 else torch.nn.functional.pad(x, (0, 0, 0, 4 - x.shape[0]))
        return rows * (2 if x.shape[1] == 1 else 3)

    axes = {0: torch.export.Dim("rows"), 1: torch.export.Dim.DYNAMIC}
    model = pickle.loads(pickle.dumps(gb.from_torch(as_module(forward), floats(6, 3), (axes,))))
    np.testing.assert_allclose(model.predict(floats(9, 2)), floats(9, 2)[:4] * 3)
    for shape, axis in [((2, 3), 0), ((5, 1), 1)]:
        with pytest.raises(gb.ArgumentError, match=rf"sizes with .*x.shape\[{axis}\].*; got x of"):
            model.predict(floats(*shape))


def test_free_axes_reach_adaptive_pools_recurrent_layers_and_the_size_one(torch):
    def forward(self, x):
        y = self.convolution(x)
        rows = y.mT + torch.arange(y.shape[2])[None, :, None]
        pooled = torch.nn.functional.adaptive_avg_pool1d(y, 3)
        return {"pooled": pooled, "gru": self.gru(rows)[1], "rnn": self.rnn(rows)[0]}

    nn = torch.nn
    module = as_module(
        forward,
        convolution=nn.Conv1d(2, 3, 3),
        gru=nn.GRU(3, 2, batch_first=True, bidirectional=True),
        rnn=nn.RNN(3, 2, nonlinearity="relu", bias=False, batch_first=True),
    )
    model = gb.from_torch(module, torch.zeros(1, 2, 8), ({0: "batch", 2: "time"},))
    for x in (torch.randn(3, 2, 13), torch.randn(1, 2, 3)):
        results = model.predict(x)
        for name, expected in module(x).items():
            np.testing.assert_allclose(results[name], expected.detach(), atol=1e-5, err_msg=name)


def test_a_forward_that_assigns_data(torch):
    def forward(self, x):
        self.layer.weight.data = self.layer.weight.data.clamp(-0.1, 0.1)
        return self.layer(x)

    module, x = as_module(forward, layer=torch.nn.Linear(3, 2)), torch.randn(4, 3)
    before = module.layer.weight.detach().clone()
    model = gb.from_torch(module, x)
    assert torch.equal(module.layer.weight, before)
    gradient = gb.grad(lambda w: gb.sin(model.apply(w, x)).sum())(model.trainable_weights)
    module(x).sin().sum().backward()
    np.testing.assert_allclose(gradient["layer.weight"], module.layer.weight.grad, atol=1e-5)


def test_t5_outside_no_grad(torch):
    from transformers import T5Config, T5EncoderModel

    config = T5Config(vocab_size=20, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    module, ids = T5EncoderModel(config), torch.randint(20, (2, 5))
    model = gb.from_torch(module, ids)
    assert model.outputs == ["last_hidden_state"]
    np.testing.assert_allclose(model.predict(ids), module.eval()(ids)[0].detach(), atol=1e-5)


def test_a_session_checks_the_sizes_too(torch, tmp_path):
    module = as_module(lambda self, x: x * 2 if x.shape[0] > 4 else -x)
    path = gb.from_torch(module, torch.ones(6), ({0: "n"},)).save(tmp_path)
    session = gb.InferenceSession(path)
    assert session.run(None, {"x": [1] * 5})[0].tolist() == [2] * 5
    with pytest.raises(gb.ArgumentError, match="converted for sizes with"):
        session.run(None, {"x": [1] * 3})
