import dataclasses
import io
import json
import tracemalloc
import zipfile
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import glbackend as gb


class Pair(NamedTuple):
    first: object
    second: object


@dataclasses.dataclass
class Block:
    kernel: object
    pair: Pair
    name: str = dataclasses.field(metadata={"static": True})


class Box:
    def __init__(self, content):
        self.content = content


gb.register_tree(Box, lambda box: ([box.content], None), lambda _, children: Box(*children))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "weights.safetensors"


def as_lists(tree):
    return gb.tree_map(lambda leaf: (str(leaf.dtype), leaf.numpy().tolist()), tree)


def test_a_tree_comes_back_as_it_was(path):
    tree = {
        "z": [np.arange(6.0).reshape(2, 3).T, (gb.tensor(2**24 + 1), None), {}],
        3: {"größe.x": np.array([True, False]), "": np.zeros((0, 2))},
        "a": (1j, 2.5),
    }
    gb.save_weights(tree, path)
    loaded = gb.load_weights(path)
    assert as_lists(loaded) == as_lists(gb.tree_map(gb.tensor, tree))
    assert list(loaded) == ["z", 3, "a"]
    assert safetensors.numpy.load_file(path)["z.1.0"] == 2**24 + 1


@pytest.mark.parametrize("tree", [1.5, [], None])
def test_the_smallest_trees(path, tree):
    gb.save_weights(tree, path)
    assert gb.tree_map(float, gb.load_weights(path)) == tree


def test_classes_come_back_through_like(path):
    block = Block(gb.ones(2), Pair(gb.tensor(3), Box(gb.tensor(4.0))), "stem")
    gb.save_weights(block, path)
    plain = gb.tree_map(lambda leaf: leaf.numpy().tolist(), gb.load_weights(path))
    assert plain == {"kernel": [1, 1], "pair": {"first": 3, "second": [4]}}
    loaded = gb.load_weights(path, like=gb.tree_map(gb.zeros_like, block))
    assert (loaded.name, loaded.pair.first.item(), loaded.pair.second.content.item()) == (
        "stem",
        3,
        4,
    )


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64, np.int64, np.uint8])
def test_other_libraries_files_load_by_name(path, dtype):
    safetensors.numpy.save_file({"h.0.weight": np.array([1, 96], dtype)}, path, {"format": "pt"})
    kind = "int32" if np.issubdtype(dtype, np.integer) else "float32"
    assert as_lists(gb.load_weights(path)) == {"h.0.weight": (kind, [1, 96])}
    nested = gb.load_weights(path, like={"h": [{"weight": gb.zeros(2)}]})
    assert nested["h"][0]["weight"].numpy().tolist() == [1, 96]


def test_like_must_fit(path):
    gb.save_weights({"a": gb.ones(2), "b": 1}, path)
    for like, message in [
        ({"a": gb.ones(3), "b": 0}, r"a has shape \(2,\), but \(3,\)"),
        ({"c": 0}, "lacks c"),
        ({"b": 0}, "no place for a"),
    ]:
        with pytest.raises(gb.ModelError, match=message):
            gb.load_weights(path, like)
    assert gb.load_weights(path, {"b": 0}, strict=False)["b"].item() == 1


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"a.b": 1, "a": {"b": 2}}, "named a.b"),
        ({"__metadata__": 1}, "named __metadata__"),
        ({"title": "text"}, "cannot save title"),
        ([1, object()], "cannot save 1"),
    ],
)
def test_a_refused_save_keeps_the_old_file(path, tree, message):
    gb.save_weights([7], path)
    with pytest.raises(gb.GLBackendError, match=message):
        gb.save_weights(tree, path)
    assert gb.load_weights(path)[0].item() == 7
    assert list(path.parent.iterdir()) == [path]


def test_saving_holds_one_tensor_at_a_time(path):
    tree = [gb.ones(250_000) for _ in range(8)]
    gb.save_weights(tree[0], path)
    tracemalloc.start()
    gb.save_weights(tree, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * tree[0].nbytes
    assert safetensors.numpy.load_file(path)["7"].sum() == 250_000


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return content.getvalue()


def of_rank(rank):
    header = json.dumps({"x": {"dtype": "F32", "shape": [1] * rank, "data_offsets": [0, 4]}})
    return len(header).to_bytes(8, "little") + header.encode() + bytes(4)


def stored(array, layout=None):
    return safetensors.numpy.save({"x": array}, layout and {"glbackend.tree": layout})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "not a whole safetensors file"),
        (stored(np.ones(9))[:-1], "not a whole safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (stored(np.ones(1), '{"set": []}'), "damaged"),
        (stored(np.array([2**40])), "x: .*int32"),
        (stored(np.ones(1, ml_dtypes.float8_e4m3fn)), "quantised"),
        (zipped("archive/data.pkl"), "a PyTorch checkpoint; read it with torch.load"),
        (zipped("x.npy"), "a NumPy archive"),
        (of_rank(99), "x: a tensor may have .* axes, not 99"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named(path, content, message):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(gb.ModelError, match=f"weights.safetensors.*{message}"):
        gb.load_weights(path)


def test_registered_dicts_and_named_tuples_are_saved_by_their_rules(path):
    class Table(dict):
        pass

    class Named(Pair):
        pass

    gb.register_tree(
        Table,
        lambda table: (table.values(), tuple(table)),
        lambda k, v: Table(zip(k, v, strict=True)),
    )
    gb.register_tree(Named, lambda x: ([x.first], x.second), lambda name, v: Named(*v, name))
    tree = Table(a=gb.ones(2), b=Named(gb.zeros(1), "name"))
    gb.save_weights(tree, path)
    assert as_lists(gb.load_weights(path, like=tree)) == as_lists(tree)
    assert as_lists(gb.load_weights(path)) == [("float32", [1, 1]), [("float32", [0])]]


def test_a_packed_matrix_comes_back_as_one(tmp_path):
    w, path = np.arange(48.0).reshape(16, 3), tmp_path / "packed.safetensors"
    saved = gb.quantize_weights(w, 4, 32).T
    gb.save_weights({"w": saved}, path)
    for like in (None, {"w": saved}):
        assert gb.load_weights(path, like)["w"].unpack().tolist() == saved.unpack().tolist()
    with pytest.raises(gb.ModelError, match=r"\(16, 4, 32, True\), but \(16, 8, 16, True\)"):
        gb.load_weights(path, {"w": gb.quantize_weights(w, 8, 16).T})  # its shapes are the same
