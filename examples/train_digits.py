"""Train a small convolutional network to read scikit-learn's 8x8 handwritten digits.

pip install "glbackend[examples]"
python examples/train_digits.py
"""

import argparse
import math

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import glbackend as gb

BATCH = 64
LEARNING_RATE = 0.01
KERNEL_SHAPES = {"conv1": (3, 3, 1, 16), "conv2": (3, 3, 16, 32), "dense": (4 * 4 * 32, 10)}

optimizer = gb.optimizers.adam(LEARNING_RATE)


def initial_params(rng):
    """Parameters are any nest of dicts and lists: here, a (kernel, bias) pair for each layer."""
    return {
        name: (
            gb.tensor(rng.normal(0, math.sqrt(2 / math.prod(shape[:-1])), shape)),
            gb.zeros(shape[-1]),
        )
        for name, shape in KERNEL_SHAPES.items()
    }


def logits_of(params, x, dropout_seed=None):
    for kernel, bias in (params["conv1"], params["conv2"]):
        x = gb.relu(gb.conv2d(x, kernel, pad="same") + bias)
    x = gb.max_pool(x, 2, 2, "valid").reshape(len(x), -1)
    if dropout_seed is not None:
        x = gb.dropout(x, 0.3, seed=dropout_seed)
    kernel, bias = params["dense"]
    return x @ kernel + bias


def loss_of(params, images, labels, seed):
    return gb.softmax_cross_entropy(gb.one_hot(labels, 10), logits_of(params, images, seed))


@gb.jit
def train_step(params, state, images, labels, total_steps):
    """The step count is a tensor, so the dropout and the rate change at each replay."""
    loss, grads = gb.value_and_grad(loss_of)(params, images, labels, state["step"])
    rate = LEARNING_RATE * (1 - state["step"] / total_steps)
    params, state = optimizer.update(params, grads, {**state, "learning_rate": rate})
    return params, state, loss


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--seed", type=int, default=0, help="of the split, weights and order")
    options = parser.parse_args()

    digits = load_digits()
    images, held_images, labels, held_labels = train_test_split(
        digits.images[..., None] / 16, digits.target, test_size=0.25, random_state=options.seed
    )
    rng = np.random.default_rng(options.seed)
    params = initial_params(rng)
    state = optimizer.init(params)
    batches = len(images) // BATCH  # all of one size, so that one capture serves them all

    for _ in (progress := trange(options.epochs, desc="training", unit="epoch")):
        for chosen in rng.permutation(len(images))[: batches * BATCH].reshape(batches, BATCH):
            params, state, loss = train_step(
                params, state, images[chosen], labels[chosen], options.epochs * batches
            )
        progress.set_postfix(loss=f"{loss:.4f}")

    guesses = gb.argmax(logits_of(params, held_images), -1).numpy()
    print(f"accuracy on {len(guesses)} held-out images: {np.mean(guesses == held_labels):.2%}")


if __name__ == "__main__":
    main()
