"""The optimisers, and the example that trains with one."""

import re

import numpy as np
import pytest
from support import ROOT, run_python

import glbackend as gb
from glbackend import optimizers

RULES = {
    "sgd(0.1)": optimizers.sgd(0.1),
    "momentum(0.1, 0.8)": optimizers.sgd(0.1, 0.8),
    "momentum(0.1, 0.8, true)": optimizers.sgd(0.1, 0.8, nesterov=True),
    "adam(0.1)": optimizers.adam(0.1),
    "adam(0.1, 0, 0.5, 0.01)": optimizers.adam(0.1, 0, 0.5, 0.01),
    "rmsprop(0.1)": optimizers.rmsprop(0.1),
    "rmsprop(0.1, 0.7, 0.5, 0.01)": optimizers.rmsprop(0.1, 0.7, 0.5, 0.01),
    # With a small epsilon only: here TF.js subtracts it.
    "rmsprop(0.1, 0.7, 0.5, 1e-7, true)": optimizers.rmsprop(0.1, 0.7, 0.5, centered=True),
}
START = np.array([1.5, -2.0, 0.25], np.float32)


@pytest.fixture(scope="module")
def reference(tfjs):
    script = """
        return Object.fromEntries(input.rules.map((rule) => {
          const optimizer = new Function('tf', `return tf.train.${rule}`)(tf);
          const x = tf.variable(input.start.clone());
          for (let n = 0; n < 6; n++) optimizer.minimize(() => x.square().sum(), false, [x]);
          return [rule, x];
        }));
    """
    return tfjs(script, {"rules": list(RULES), "start": START})


@pytest.mark.parametrize("rule", RULES)
def test_steps_are_those_of_tfjs_and_replay_under_jit(rule, reference):
    optimizer, captures = RULES[rule], []

    @gb.jit
    def step(params, state):
        captures.append(rule)
        grads = gb.grad(lambda p: (p["a"] * p["a"]).sum() + p["b"][0] * p["b"][0])(params)
        return optimizer.update(params, grads, state)

    params = {"a": START[:2], "b": [START[2]]}
    state = optimizer.init(params)
    for _ in range(6):
        params, state = step(params, state)
    result = [*params["a"].tolist(), params["b"][0].item()]
    np.testing.assert_allclose(result, reference[rule], rtol=1e-4, atol=1e-5)
    assert state["step"].item() == 6
    assert len(captures) <= 2  # tiny parameters move to textures in the first step


def test_the_rate_in_the_state_is_the_one_used():
    optimizer = optimizers.sgd(0.1)
    state = {**optimizer.init(START), "learning_rate": gb.tensor(2.0)}
    params, _ = optimizer.update(START, np.ones(3), state)
    np.testing.assert_array_equal(params, START - 2)


def test_centered_rmsprop_survives_a_steady_gradient():
    optimizer = optimizers.rmsprop(decay=0.1, centered=True)
    params, state = START, optimizer.init(START)
    for _ in range(12):
        params, state = optimizer.update(params, [33.3, 77.7, 123.4], state)
    assert np.isfinite(params).all()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda adam: optimizers.adam(beta1=1), "beta1 must be at least 0 and below 1"),
        (lambda adam: optimizers.sgd(float("nan")), "learning_rate must be finite"),
        (lambda adam: adam.init({"a": np.arange(3)}), "must be float32, got int32"),
        (lambda adam: adam.update(START, START[:1], adam.init(START)), r"shape \(3,\), got \(1,\)"),
        (lambda adam: adam.update({"a": 1.0}, {"b": 1.0}, adam.init({"a": 1.0})), "keys"),
        (lambda adam: adam.update(START, START, optimizers.sgd().init(START)), "this optimiser's"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(gb.GLBackendError, match=message):
        misuse(optimizers.adam())


@pytest.mark.ci("a long run")
def test_the_digits_example_reaches_its_accuracy():
    done = run_python(ROOT / "examples" / "train_digits.py")
    assert done.returncode == 0, done.stderr
    assert "15/15" in done.stderr
    assert float(re.search(r"held-out images: ([\d.]+)%", done.stdout)[1]) >= 97


@pytest.mark.parametrize("scale", [1e20, 1e-25])
def test_the_global_norm_of_extreme_gradients(scale):
    grads = {"a": np.float32([[3 * scale]]), "b": np.float32(4 * scale), "c": np.zeros(0)}
    assert gb.optimizers.global_norm(grads).item() == pytest.approx(5 * scale, rel=1e-6, abs=0)
    clipped = gb.optimizers.clip_by_global_norm(grads, 1.0)
    assert clipped["b"].item() == pytest.approx(min(0.8, 4 * scale), rel=1e-6, abs=0)
