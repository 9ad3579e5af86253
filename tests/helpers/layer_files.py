"""Writes small layers models by hand, for what TF.js cannot build."""

import json

import numpy as np

import glbackend as gb


def layer(kind, name, **config):
    return {"class_name": kind, "config": {"name": name, **config}}


def source(shape, name="x", **config):
    return layer("InputLayer", name, batch_input_shape=[None, *shape], **config)


def sequential(*layers, name="model", **config):
    return layer("Sequential", name, layers=list(layers), **config)


def called(entry, *nodes):
    return {**entry, "name": entry["config"]["name"], "inbound_nodes": list(nodes)}


def functional(layers, inputs, outputs, name="model"):
    return layer("Functional", name, layers=layers, input_layers=inputs, output_layers=outputs)


def load(folder, model, weights=None, version="2.15.0"):
    arrays = {name: np.asarray(value, "<f4") for name, value in (weights or {}).items()}
    entries = [{"name": n, "shape": a.shape, "dtype": "float32"} for n, a in arrays.items()]
    document = {
        "modelTopology": {"keras_version": version, "model_config": model},
        "weightsManifest": [{"paths": ["weights.bin"], "weights": entries}],
    }
    (folder / "model.json").write_text(json.dumps(document))
    (folder / "weights.bin").write_bytes(b"".join(array.tobytes() for array in arrays.values()))
    return gb.load_model(folder)


JUNK = [
    None,
    True,
    -1,
    0,
    1,
    3,
    2.5,
    10**30,
    "",
    "ids",
    "LSTM",
    [],
    {},
    [0],
    [["x", 0, 0]],
    {"a": 1},
]


def damage(model, chance):
    """Replace or delete one value, anywhere in `model`."""
    owner, key = chance.choice(list(_places_in(model)))
    if chance.randrange(10):
        owner[key] = chance.choice(JUNK)
    else:
        del owner[key]


def _places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from _places_in(value[key])


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
