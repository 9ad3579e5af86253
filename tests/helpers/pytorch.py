"""Compares a function with its twin in PyTorch, in value and gradient."""

import numpy as np

import glbackend as gb


def assert_matches_torch(ours, theirs, *arrays, tolerance=2e-5):
    """`theirs` runs in float64. Errors are measured against each result's largest element."""
    import torch

    arrays = [np.asarray(array, np.float32) for array in arrays]
    leaves = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]
    want = theirs(*leaves)
    dy = np.random.default_rng(1).standard_normal(tuple(want.shape), np.float32)
    gradients = torch.autograd.grad(want, leaves, torch.tensor(dy, dtype=torch.float64))
    value, pullback = gb.vjp(ours, *arrays)
    pairs = zip([value, *pullback(dy)], [want.detach(), *gradients], strict=True)
    for index, (got, expected) in enumerate(pairs):
        expected = expected.numpy()
        assert got.shape == expected.shape
        np.testing.assert_allclose(
            got.numpy(),
            expected,
            rtol=0,
            atol=tolerance * max(np.abs(expected).max(initial=0), 1e-2),
            equal_nan=False,
            err_msg=f"the gradient for input {index - 1}" if index else "the value",
        )


def as_module(function, **parts):
    """A module whose `forward` is `function(self, *inputs)`. Tensors in `parts` are its buffers."""
    import torch

    module = type("Module", (torch.nn.Module,), {"forward": function})()
    for name, part in parts.items():
        if type(part) is torch.Tensor:
            module.register_buffer(name, part)
        else:
            setattr(module, name, part)
    return module


def side_by_side(cases):
    """One module of many `name: (function, *inputs)`, and its example, since exports are slow."""

    def forward(self, inputs):
        return {name: case[0](*inputs[i]) for i, (name, case) in enumerate(cases.items())}

    return as_module(forward), ([[x.clone() for x in case[1:]] for case in cases.values()],)


def assert_cases_convert(cases, **options):
    """Assert that `from_torch` gives each case's value, and its gradient for each float input."""
    import torch

    module, (inputs,) = side_by_side(cases)
    model = gb.from_torch(module, (inputs,), **options)
    owners = [(name, x) for name, group in zip(cases, inputs, strict=True) for x in group]
    named = dict(zip((spec.name for spec in model.inputs), owners, strict=True))
    given = {key: x for key, (_, x) in named.items()}
    floats = {key: x.requires_grad_() for key, x in given.items() if x.is_floating_point()}
    expected = module([[x.clone() for x in group] for group in inputs])
    dys = {name: torch.randn(y.shape) for name, y in expected.items() if y.requires_grad}

    def loss(floats):
        results = model.apply({}, given | floats)
        return sum((results[name] * gb.tensor(dy)).sum() for name, dy in dys.items()), results

    gradients, results = gb.grad(loss, has_aux=True)({k: gb.tensor(x) for k, x in floats.items()})
    sum((expected[name] * dy).sum() for name, dy in dys.items()).backward()
    for name, y in expected.items():
        np.testing.assert_allclose(results[name], y.detach(), 1e-4, 2e-5, err_msg=name)
    for key, x in floats.items():
        wanted = torch.zeros_like(x) if x.grad is None else x.grad
        message = f"the gradient of {named[key][0]}"
        np.testing.assert_allclose(gradients[key], wanted, 1e-4, 2e-5, err_msg=message)
