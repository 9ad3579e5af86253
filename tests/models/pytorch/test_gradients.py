"""What a module says of its gradients survives the conversion."""

import numpy as np
import pytest
from pytorch import as_module, assert_cases_convert

import glbackend as gb

pytestmark = pytest.mark.ci("torch")


def test_detach_no_grad_and_padding():
    import torch

    def without_grad(x):
        with torch.no_grad():
            scale, part = x.float().sum(), x[:2]
            with torch.enable_grad():
                inner = x * x
        return x * scale + part.sum() + inner

    def changed_unseen(x):
        y = x * x
        with torch.no_grad():
            y.clamp_(max=0.5)
        y.detach()[0].mul_(3)
        return y * y

    def built_on_a_copy(x):
        y = x.detach().clone()
        y[1:] += x[:-1]
        return y * x

    def inferring(x):
        with torch.inference_mode():
            scale = x.sum()
        return x + scale

    def mixed(x):
        with torch.autocast("cpu", enabled=False):
            y = x * x.detach()
            with torch.no_grad():
                z = y + x
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            factor = x.sin()
        return y * z * factor

    torch.manual_seed(0)
    x, ids = torch.randn(4) * 2, torch.tensor([0, 2, 2, 1])
    functions = [without_grad, changed_unseen, built_on_a_copy, inferring, mixed]
    cases = {function.__name__: (function, x) for function in functions} | {
        "detach": (lambda x: x * x.detach()[:1], x),
        "data": (lambda x: x * x.data, x),
        "item": (lambda x: x * x.max().item() + x.tolist()[1], x),
        "linspace": (lambda x: x * torch.linspace(x[0], x[1], 4), x),
        "normal": (lambda x: x * torch.normal(x, x.detach().abs() * 0), x),
        "returned": (lambda x: x.detach(), x),
        "straight through": (lambda x: (x + (x.round() - x).detach()) ** 2, x),
        "branch": (lambda x: torch.cond(x[0] > 9, torch.sin, lambda x: x * x.detach(), (x,)), x),
        "padding": (lambda ids, x: torch.nn.functional.embedding(ids, x[:, None], 2), ids, x),
    }
    assert_cases_convert(cases)


def test_a_backward_of_the_modules_own_is_an_error_only_where_it_is_needed():
    import torch

    class Step(torch.autograd.Function):
        forward = staticmethod(lambda context, x: torch.no_grad()(torch.sign)(x).relu())
        backward = staticmethod(lambda context, dy: dy)

    class Reverse(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x)
        backward = staticmethod(lambda context, dy: -dy)

    step = Step.apply

    def forward(self, x):
        hooked = x * self.hooked
        hooked.register_hook(lambda dy: dy * 2)
        return (step(x * self.step) + Reverse.apply(x * self.reverse) + hooked) * self.last

    names = ["step", "reverse", "hooked", "last"]
    module = as_module(forward, **{name: torch.nn.Parameter(torch.ones(())) for name in names})
    x = np.float32([-1, 2])
    model = gb.from_torch(module, x)
    gradient = gb.grad(lambda weights: model.apply(weights, x).sum())
    assert gradient({"last": gb.ones(())})["last"].item() == 3
    for name, cause in zip(names, ["Step is an autograd", "Reverse is an", "hook"], strict=False):
        with pytest.raises(gb.GradientError, match=cause):
            gradient({name: gb.ones(())})


def test_hooks_on_parameters_and_layers_refuse_the_gradients_behind_them():
    import torch

    module = torch.nn.Sequential(*(torch.nn.Linear(2, 2) for _ in range(3)))
    module[1].register_full_backward_hook(lambda layer, dxs, dys: (-dxs[0],))
    module[2].weight.register_hook(lambda gradient: gradient * 0)
    model = gb.from_torch(module, x := torch.ones(2))
    gradient = gb.grad(lambda weights: model.apply(weights, x).sum())
    assert gradient({"2.bias": gb.ones(2)})["2.bias"].tolist() == [1, 1]
    for name, cause in [("0.weight", "Linear has a backward hook"), ("2.weight", "2.weight has a")]:
        with pytest.raises(gb.GradientError, match=cause):
            gradient({name: gb.ones((2, 2))})
    assert module[1]._backward_hooks and not module[1]._forward_hooks


def test_weights_are_followed_through_lists_closures_views_and_checkpoints():
    import torch
    from torch.utils.checkpoint import checkpoint

    first, last = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)
    enclosed = first.weight

    def forward(self, x):
        y = self.first(x) @ enclosed + x @ self.views["t"] * self.views["data"] + self.listed[0]
        return checkpoint(self.last, y, use_reentrant=True)

    views = {"t": first.weight.T, "data": first.weight.data[1]}
    module = as_module(forward, first=first, last=last, listed=[last.bias], views=views)
    model = gb.from_torch(module, x := torch.randn(2, 3))
    for value in module.parameters():
        value.data.normal_()
    weights = gb.tree_map(gb.tensor, dict(module.named_parameters()))
    value, gradients = gb.value_and_grad(lambda weights: model.apply(weights, x).sum())(weights)
    (expected := module(x).sum()).backward()
    assert value.item() == pytest.approx(expected.item(), rel=1e-4)
    for name, parameter in module.named_parameters():
        np.testing.assert_allclose(gradients[name], parameter.grad, 1e-4, 1e-5, err_msg=name)
