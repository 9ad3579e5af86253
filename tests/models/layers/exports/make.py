"""Exports the models of `cases.py` with real Keras and TF.js's converter, with Keras's answers.

Each run writes one archive, named after the Keras that it ran on. In an environment of its own:

    pip install tensorflow==2.19.1 tf_keras==2.19.0 keras==3.16.0
    pip install --no-deps tensorflowjs==4.22.0
    python make.py tf_keras && python make.py keras
    pip install keras==3.8.0 && python make.py keras
"""

import importlib
import importlib.util
import json
import shutil
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np


def import_converter():
    """Only the Keras part of tensorflowjs: the package's __init__ files want JAX and more."""
    for name in ("tensorflowjs", "tensorflowjs.converters"):
        sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
    return importlib.import_module("tensorflowjs.converters.keras_h5_conversion")


def convert_keras_file(converter, model, folder):
    """What `tensorflowjs_converter --input_format keras_keras` does."""
    with tempfile.TemporaryDirectory() as scratch:
        model.save(f"{scratch}/model.keras")
        with zipfile.ZipFile(f"{scratch}/model.keras") as archive:
            archive.extractall(scratch)
            metadata, config = (
                json.loads(archive.read(f"{n}.json")) for n in ("metadata", "config")
            )
        parts = converter.h5_v3_merged_saved_model_to_tfjs_format(
            f"{scratch}/model.weights.h5", metadata, config
        )
    converter.write_artifacts(*parts, str(folder))


def randomize(model, rng):
    """Keras starts biases and statistics at 0 or 1, where a mistake would not show."""
    for weight in model.weights:
        values = weight.numpy()
        if np.ndim(values) < 2 and values.dtype == np.float32:
            positive = any(word in weight.name for word in ("variance", "gamma", "scale"))
            weight.assign(
                rng.uniform(0.5 if positive else -0.5, 1 if positive else 0.5, values.shape)
            )
        elif "embeddings" in weight.name or "bias" in weight.name:
            weight.assign(rng.uniform(-1, 1, values.shape))
    refresh(model)


def refresh(layer):
    """A Normalization works with a copy of its weights, which must be made again."""
    if hasattr(layer, "finalize_state"):
        layer.finalize_state()
    for inner in getattr(layer, "layers", []):
        refresh(inner)


def export(keras, converter, case, folder):
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    model, inputs = case(keras)
    randomize(model, np.random.default_rng(0))
    folder.mkdir(parents=True)
    if folder.name.startswith("keras_file"):
        convert_keras_file(converter, model, folder)
    else:
        converter.save_keras_model(model, str(folder))
    arrays = {f"input{n}": x for n, x in enumerate(inputs)}
    given = [sys.modules["tensorflow"].constant(x) for x in inputs]
    outputs = model(given if len(given) > 1 else given[0], training=False)
    for n, y in enumerate(outputs if isinstance(outputs, list) else [outputs]):
        arrays[f"output{n}"] = y.numpy()
    np.savez(folder / "answer.npz", **arrays)


def main():
    from cases import CASES

    warnings.simplefilter("ignore")  # Keras warns whenever a layer ends a mask
    keras, converter = importlib.import_module(sys.argv[1]), import_converter()
    with tempfile.TemporaryDirectory() as scratch:
        for case in CASES:
            export(keras, converter, case, Path(scratch, case.__name__))
        release = ".".join(keras.__version__.split(".")[:2])
        shutil.make_archive(str(Path(__file__).parent / f"keras-{release}"), "zip", scratch)


if __name__ == "__main__":
    main()
