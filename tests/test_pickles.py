import copy
import importlib
import io
import pickle

import layer_files
import numpy as np
import pytest

import glbackend as gb
from glbackend.common import pickling


class OnlyPublic(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.startswith("numpy") or (module, name) == ("glbackend", "unpickle")
        return super().find_class(module, name)


def reopened(value):
    return OnlyPublic(io.BytesIO(pickle.dumps(value))).load()


def test_pickles_name_only_the_public_function(tmp_path):
    x = gb.tensor([[1.0, 2.0]])
    assert reopened(x).tolist() == x.tolist() and reopened(x.dtype) is x.dtype
    packed = gb.quantize_weights(np.eye(2))
    assert (x @ reopened(packed)).tolist() == (x @ packed).tolist()
    layers = layer_files.sequential(layer_files.source([2]), layer_files.layer("ReLU", "r"))
    assert reopened(layer_files.load(tmp_path, layers, {})).predict(-x).tolist() == [[0, 0]]


@pytest.mark.parametrize("make", ["sgd", "adam", "adamw", "rmsprop"])
def test_optimisers_keep_their_schedules(make):
    rule = getattr(gb.optimizers, make)(gb.optimizers.warmup_cosine_decay_schedule(0.1, 1, 2, 9))
    x = gb.ones(3)
    steps = [r.update(x, x, r.init(x))[0].tolist() for r in (rule, reopened(rule), copy.copy(rule))]
    assert steps[0] == steps[1] == steps[2] != x.tolist()


def test_every_kind_has_its_maker():
    for place in pickling._MAKERS.values():
        module, name = place.split(":")
        maker = getattr(importlib.import_module(f"glbackend.{module}"), name)
        assert pickling.reduced(maker)[0] is gb.unpickle


def test_a_dtype_of_version_2_opens_and_a_later_version_is_refused():
    assert pickle.loads(b"cglbackend.dtypes\nas_dtype\n(Vint32\ntR.") is gb.tensor(1).dtype
    with pytest.raises(gb.ModelError, match="later glbackend"):
        gb.unpickle(pickling.FORMAT_VERSION + 1, "tensor", [1], "int32")
