"""AdamW, clipping, schedules and seed splitting."""

import dataclasses
import math
import pickle

import numpy as np
import pytest

import glbackend as gb
from glbackend import optimizers


@dataclasses.dataclass
class Dense:
    kernel: object
    bias: object


@pytest.mark.ci("torch")
def test_a_clipped_and_scheduled_adamw_takes_pytorchs_steps(rng):
    import torch

    draw = lambda: Dense(rng.normal(size=(3, 2)), rng.normal(size=2))  # noqa: E731
    params = draw()
    twins = [torch.tensor(leaf, requires_grad=True) for leaf in gb.tree_leaves(params)]
    theirs = torch.optim.AdamW(twins, 0.1, weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(theirs, 10, eta_min=0.02)
    ours = optimizers.adamw(optimizers.cosine_decay_schedule(0.1, 10, 0.2), weight_decay=0.3)
    state = ours.init(params)
    step = gb.jit(lambda p, g, s: ours.update(p, optimizers.clip_by_global_norm(g, 2.5), s))
    for _ in range(10):
        grads = draw()
        params, state = step(params, grads, state)
        for twin, gradient in zip(twins, gb.tree_leaves(grads), strict=True):
            twin.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_(twins, 2.5)
        theirs.step()
        schedule.step()
    for leaf, twin in zip(gb.tree_leaves(params), twins, strict=True):
        np.testing.assert_allclose(leaf.numpy(), twin.detach().numpy(), atol=2e-6)


@pytest.mark.parametrize(
    "mask", [Dense(True, False), lambda p: gb.tree_map(lambda x: x.ndim > 1, p)]
)
def test_weight_decay_spares_what_is_masked(mask):
    params = Dense(gb.ones((1, 1)), gb.ones(1))
    optimizer = optimizers.adamw(0.5, weight_decay=0.5, mask=mask)
    params, _ = optimizer.update(params, gb.tree_map(gb.zeros_like, params), optimizer.init(params))
    assert (params.kernel.item(), params.bias.item()) == (0.75, 1)


def test_a_mask_may_be_of_the_models_own_callable_class():
    class Layer(Dense):
        def __call__(self, x):
            return x @ self.kernel + self.bias

    params = Layer(gb.ones((1, 1)), gb.ones(1))
    optimizer = optimizers.adamw(0.5, weight_decay=0.5, mask=Layer(True, False))
    params, _ = optimizer.update(params, gb.tree_map(gb.zeros_like, params), optimizer.init(params))
    assert (params.kernel.item(), params.bias.item()) == (0.75, 1)


@pytest.mark.parametrize("flag", [[False, False], {"kernel": False}, np.zeros(2, bool), "false"])
def test_a_mask_needs_one_bool_for_a_parameter(flag):
    params, optimizer = {"w": gb.ones(2)}, optimizers.adamw(mask={"w": flag})
    with pytest.raises(gb.ArgumentError, match="one bool for each parameter"):
        optimizer.update(params, params, optimizer.init(params))


@pytest.mark.parametrize(
    ("limit", "want"), [(1, [0.6, 0.8]), (5, [3, 4]), (math.inf, [3, 4]), (0, [0, 0])]
)
def test_clipping_scales_the_whole_tree(limit, want):
    grads = Dense(np.array([[3.0]]), {"b": gb.tensor(4.0)})
    assert optimizers.global_norm(grads).item() == pytest.approx(5)
    clipped = optimizers.clip_by_global_norm(grads, limit)
    assert [clipped.kernel.item(), clipped.bias["b"].item()] == pytest.approx(want)


def test_clipping_leaves_zeros_alone_and_checks_its_limit():
    assert optimizers.clip_by_global_norm([gb.zeros(1)], 0)[0].item() == 0
    with pytest.raises(gb.ArgumentError, match="max_norm"):
        optimizers.clip_by_global_norm([gb.ones(1)], -1)


@pytest.mark.parametrize(
    ("schedule", "want"),
    [
        (optimizers.linear_schedule(0, 1, 4), [0, 0.25, 0.5, 0.75, 1, 1, 1]),
        (optimizers.cosine_decay_schedule(2, 3, alpha=0.5), [2, 1.75, 1.25, 1, 1, 1, 1]),
        (optimizers.warmup_cosine_decay_schedule(0, 1, 2, 5), [0, 0.5, 1, 0.75, 0.25, 0, 0]),
        (optimizers.warmup_cosine_decay_schedule(0, 1, 0, 2), [1, 0.5, 0, 0, 0, 0, 0]),
    ],
)
def test_an_optimiser_follows_its_schedule(schedule, want):
    assert schedule(np.arange(7)).numpy() == pytest.approx(want, abs=1e-6)
    optimizer = pickle.loads(pickle.dumps(optimizers.sgd(schedule)))
    x, step = gb.zeros(()), gb.jit(optimizer.update)
    state = optimizer.init(x)
    for total in np.cumsum(want):
        x, state = step(x, gb.tensor(-1.0), state)
        assert x.item() == pytest.approx(total, abs=1e-5)


def test_an_optimiser_pickled_by_the_first_release_still_steps():
    old = (
        b"ccopy_reg\n_reconstructor\n(cglbackend.optimizers\n_SGD\nc__builtin__\nobject\nNtR"
        b"(dVlearning_rate\nF0.5\nsVmomentum\nF0.0\nsVnesterov\nI00\nsb."
    )
    optimizer = pickle.loads(old)
    assert optimizer.update(3.0, 2.0, optimizer.init(3.0))[0].item() == 2


def test_split_seeds_differ_and_are_the_same_under_jit():
    level = [gb.tensor(0), gb.tensor(1)]
    seen = [0, 1]
    for _ in range(4):
        level = [child for seed in level for child in gb.split_seed(seed, 3)]
        seen += [seed.item() for seed in level]
    assert len(set(seen)) == len(seen)
    assert [seed.item() for seed in gb.jit(gb.split_seed)(gb.tensor(0))] == seen[2:4]
    first, second = (gb.random_normal(4000, seed=seed).numpy() for seed in gb.split_seed(0))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
