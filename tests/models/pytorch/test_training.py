"""A converted module trains as it does in PyTorch."""

import pickle
import random

import numpy as np
import onnx
import pytest
from onnx_graphs import reference
from pytorch import as_module
from support import ROOT, run_python

import glbackend as gb

pytestmark = pytest.mark.ci("torch")


@pytest.fixture(scope="module")
def converted():
    """A module with tied, frozen, scalar and unused parameters, its model, and a batch."""
    import torch
    from torch import nn

    def forward(self, x):
        y = self.frozen(self.norm(self.first(x)) + self.instance(x)).mT * self.gain
        y = self.second(self.spectral(self.third(y * self.table)))
        return {"x": y, "more": {"sum": [y.sum() * y.detach().mean()]}}

    torch.manual_seed(0)
    module = as_module(
        forward,
        first=nn.Conv1d(3, 3, 1),
        norm=nn.BatchNorm1d(3, momentum=0.3),
        instance=nn.InstanceNorm1d(3, track_running_stats=True),
        frozen=nn.BatchNorm1d(3).requires_grad_(False).eval(),
        gain=nn.Parameter(torch.tensor(1.5)),
        unused=nn.Parameter(torch.ones(2)),
        second=nn.Linear(3, 3),
        third=nn.Linear(3, 3),
        spectral=nn.utils.parametrizations.spectral_norm(nn.Linear(3, 3)),
    )
    module.third.weight = module.second.weight
    module.register_buffer("table", torch.rand(3), persistent=False)
    model = gb.from_torch(module, torch.zeros(2, 3, 5), ({0: "batch"},))
    return module, pickle.dumps(model), torch.randn(4, 3, 5)


def test_weights_and_outputs_have_pytorchs_names(converted):
    module, model = converted[0], pickle.loads(converted[1])
    assert list(model.weights) == list(module.state_dict())
    assert list(model.trainable_weights) == [
        name for name, value in module.named_parameters() if value.requires_grad
    ]
    assert model.outputs == ["x", "more.sum.0"]


def test_a_saved_model_takes_pytorchs_training_step(converted, tmp_path):
    import copy

    module, x = copy.deepcopy(converted[0]), converted[2]
    model = gb.load_model(pickle.loads(converted[1]).save(tmp_path))

    def loss(weights):
        outputs, statistics = model.apply_training(weights, x)
        return gb.sin(outputs["x"]).sum() + outputs["more.sum.0"], statistics

    gradients, statistics = gb.jit(gb.grad(loss, has_aux=True))(model.trainable_weights)
    before, outputs = copy.deepcopy(module.state_dict()), module(x)
    (outputs["x"].sin().sum() + outputs["more"]["sum"][0]).backward()
    for name, gradient in gradients.items():
        expected = module.get_parameter(name).grad
        np.testing.assert_allclose(gradient, 0 if expected is None else expected, 1e-3, 1e-4)
    assert "norm.num_batches_tracked" in statistics and "frozen.running_mean" not in statistics
    for name, expected in module.state_dict().items():
        np.testing.assert_allclose(statistics.get(name, before[name]), expected, 1e-4, 1e-6, name)


def test_state_dicts_go_both_ways(converted):
    import copy

    import torch

    module, model, x = copy.deepcopy(converted[0]).eval(), pickle.loads(converted[1]), converted[2]
    for value in module.parameters():
        value.data.normal_()
    model.weights = module.state_dict()
    np.testing.assert_allclose(model.predict(x)["x"], module(x)["x"].detach(), 1e-4, 1e-4)

    for name, value in [("second.weight", 1.0), ("third.weight", 2.0)]:  # either name sets both
        model.weights = model.weights | {name: gb.fill((3, 3), value)}
        module.load_state_dict({name: torch.as_tensor(w) for name, w in model.weights.items()})
        assert (module.second.weight == value).all()
    model.weights["third.weight"] = np.zeros((3, 3))
    assert not model.weights["second.weight"].numpy().any()


def test_the_saved_file_is_plain_onnx_and_trains_without_pytorch(converted, tmp_path):
    model, x = pickle.loads(converted[1]), converted[2].numpy()
    path = model.save(tmp_path)
    onnx.checker.check_model(path, full_check=True)
    theirs = reference(str(path), {"x": x})
    for ours, expected in zip(model.predict(x).values(), theirs.values(), strict=True):
        np.testing.assert_allclose(ours, expected, 1e-4, 1e-5)
    assert str(ROOT).encode() not in path.read_bytes()
    code = f"""import sys, glbackend as gb
sys.modules["torch"] = None
print(list(gb.load_model({str(path)!r}).apply_training({{}}, gb.ones((2, 3, 5)))[0]))"""
    assert run_python("-c", code).stdout == "['x', 'more.sum.0']\n"


def test_dropout_draws_from_the_seed():
    import torch

    def forward(self, x):
        rate = 0.25 * self.training
        q = x[0, :, :1] * 0
        attended = torch.nn.functional.scaled_dot_product_attention(q, q, x[0], dropout_p=rate)
        return self.plain(x), self.plain(x), self.channels(x.mT).mT, attended

    nn = torch.nn
    module = as_module(forward, plain=nn.Dropout(0.25), channels=nn.Dropout1d(0.25)).eval()
    x = torch.ones(1, 16, 256)
    model = gb.from_torch(module, x)
    run = gb.jit(lambda seed: list(model.apply({}, x, True, seed).values()))
    first, again, other = ([y.numpy() for y in run(gb.tensor(seed))] for seed in (1, 1, 2))
    assert all(np.allclose(y, 1) for y in model.predict(x).values())
    for y, same, different in zip(first, again, other, strict=True):
        assert np.array_equal(y, same) and not np.array_equal(y, different)
        assert y.mean() == pytest.approx(1, abs=0.15)
    assert (first[0] == 0).mean() == pytest.approx(0.25, abs=0.03)
    assert not np.array_equal(first[0], first[1]) and (first[2] == first[2][:, :1]).all()


def test_a_training_mode_that_cannot_be_converted_is_an_error_only_in_training(capfd):
    import torch

    module = as_module(lambda self, x: x if self.training and torch.rand(()) < 0.5 else -x)
    model = gb.from_torch(module, torch.ones(2))
    assert model.predict([1, 2]).tolist() == [-1, -2] and not capfd.readouterr().err
    with pytest.raises(gb.ModelError, match=r"training mode could not be .*data-dependent"):
        model.apply({}, [1, 2], training=True)


def test_the_manuals_resnet_follows_pytorchs_losses(capsys):
    import copy

    import torch

    section = (ROOT / "docs" / "training.md").read_text("utf-8").split("a PyTorch module\n")[1]
    setup, loop = section.split("```py\n")[1].split("```")[0].split("\nfor pictures")
    torch.manual_seed(0)
    data = torch.utils.data.TensorDataset(torch.randn(12, 3, 64, 64), torch.randint(10, (12,)))
    scope = {"size": 64, "batches": torch.utils.data.DataLoader(data, batch_size=4)}
    exec(setup, scope)
    twin = copy.deepcopy(scope["module"]).train()
    capsys.readouterr()
    exec(f"for pictures{loop}", scope)

    optimizer, losses = torch.optim.SGD(twin.parameters(), 0.001, momentum=0.9), []
    for pictures, labels in scope["batches"]:
        optimizer.zero_grad()
        (loss := twin(pictures, labels=labels).loss).backward()
        optimizer.step()
        losses.append(loss.item())
    assert list(map(float, capsys.readouterr().out.split())) == pytest.approx(losses, rel=2e-3)
    for name, value in scope["module"].state_dict().items():
        np.testing.assert_allclose(value, twin.state_dict()[name], 1e-2, 1e-3, err_msg=name)


def test_names_may_clash_and_buffers_may_be_assigned():
    import torch

    def forward(self, x, weight):
        if self.training:
            self.mean = 0.5 * self.mean + 0.5 * x.detach().mean(0)
        x.mul_(2)
        y = (x - self.mean) * x.mean() * self.weight + weight
        return {"weight": y, "nothing": None, "mean": self.layer(y), "own": self.weight}

    nn = torch.nn
    layer = nn.utils.parametrizations.weight_norm(nn.Linear(3, 3))
    module = as_module(
        forward, mean=torch.randn(3), weight=nn.Parameter(torch.randn(3)), layer=layer
    )
    x, weight = torch.randn(4, 3), torch.randn(3)
    model = gb.from_torch(module, (x, weight))
    assert list(model.weights) == list(module.state_dict())
    module.weight.data.normal_()
    outputs, changed = model.apply_training({"weight": module.weight}, [x, weight])
    expected = module(x.clone(), weight)
    assert list(outputs) == ["weight", "mean", "own"] and list(changed) == ["mean"]
    for name, value in outputs.items():
        np.testing.assert_allclose(value, expected[name].detach(), 1e-4, 1e-5, err_msg=name)
    np.testing.assert_allclose(changed["mean"], module.mean, 1e-5)


def test_a_whole_part_stays_in_evaluation_mode_and_one_example_is_enough():
    import torch
    from torch import nn

    held = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.BatchNorm1d(3)).eval()
    held[2].train()
    module, x = nn.Sequential(held, nn.Linear(3, 3), nn.BatchNorm1d(3)), torch.randn(5, 3)
    y, changed = gb.from_torch(module, x[:1], ({0: "batch"},)).apply_training({}, x)
    np.testing.assert_allclose(y, module(x).detach(), 1e-4, 1e-5)
    assert {name.rpartition(".")[0] for name in changed} == {"0.2", "2"}


def test_a_buffer_that_both_modes_change_is_returned():
    import torch

    module = as_module(lambda self, x: (self.seen.add_(x.sum()), -x)[1], seen=torch.zeros(()))
    assert gb.from_torch(module, torch.ones(2)).apply_training({}, [1, 2])[1]["seen"].item() == 3


def test_what_eval_prepares_follows_the_weights():
    import torch

    class Prepared(torch.nn.Linear):
        def train(self, mode=True):
            self.register_buffer("twice", self.bias.detach() * 2, persistent=False)
            return super().train(mode)

        def forward(self, x):
            return x + (self.bias * 2 if self.training else self.twice)

    model = gb.from_torch(module := Prepared(2, 2), torch.ones(2))
    model.weights["bias"] = [1.0, 2.0]
    assert model.predict([0, 0]).tolist() == [2, 4] and not hasattr(module, "twice")


def test_a_weight_that_eval_would_change_is_left_alone():
    import torch

    class Merging(torch.nn.Linear):
        def train(self, mode=True):
            if mode != self.training:
                self.bias.data += -1 if mode else 1
            return super().train(mode)

    module, x = Merging(2, 2), torch.zeros(2)
    bias = module.bias.tolist()
    with pytest.raises(gb.ModelError, match="changes bias"):
        gb.from_torch(module, x)
    assert module.bias.tolist() == bias and module.training
    model = gb.from_torch(module.eval(), x)
    assert model.predict(x).tolist() == module.bias.tolist()
    with pytest.raises(gb.ModelError, match="changes bias"):
        model.apply_training({}, x)


def counting(self):
    self.steps += 1
    return self.steps


@pytest.mark.parametrize(
    "factor, cause",
    [
        (counting, "its attribute steps"),
        (lambda _: random.random(), "draws from Python's"),
        (lambda _: np.random.rand(), "draws from Python's"),
    ],
)
def test_training_that_a_trace_would_freeze_is_refused(factor, cause):
    import torch

    module = as_module(lambda self, x: x * factor(self) if self.training else -x, steps=1)
    model = gb.from_torch(module, torch.ones(2))
    assert model.predict([1, 2]).tolist() == [-1, -2] and module.steps == 1
    with pytest.raises(gb.ModelError, match=cause):
        model.apply_training({}, [1, 2])
