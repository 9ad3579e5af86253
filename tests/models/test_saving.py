"""A model's folder holds a whole model, whatever happens while it is saved."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from graphs import classifier
from support import run_python

import glbackend as gb
from glbackend.models import loading, saving


@pytest.fixture
def folder(tmp_path):
    return classifier().write(tmp_path / "model")


def version(folder, value):
    """The model in `folder`, marked with `value`."""
    model = gb.load_model(folder)
    model.weights = {"bias": np.full(8, value)}
    return model


def mark_of(path):
    return gb.load_model(path).weights["bias"].tolist()[0]


@pytest.mark.parametrize("failing", range(3))
@pytest.mark.parametrize("error", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_model(folder, tmp_path, monkeypatch, failing, error):
    model, target = gb.load_model(folder), tmp_path / "saved"
    monkeypatch.setattr(saving, "SHARD_BYTES", 600)
    model.save(target)
    before = {file.name: file.read_bytes() for file in target.iterdir()}
    model.weights = {"bias": np.ones(8)}
    outcomes = iter([*[None] * failing, error])

    def fsync(_):
        if outcome := next(outcomes):
            raise outcome

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises((gb.ModelError, KeyboardInterrupt)):
        model.save(target)
    assert {file.name: file.read_bytes() for file in target.iterdir()} == before


def test_saving_removes_only_its_own_unused_shards(folder):
    model = gb.load_model(folder)
    for value in range(3):
        model.weights = {"bias": np.full(8, value)}
        model.save(folder)
        if not value:
            (folder / "backup.json").write_bytes((folder / "model.json").read_bytes())
    assert len(list(folder.glob("weights-*"))) == 2 and (folder / "weights.bin").exists()
    assert gb.load_model(folder / "backup.json").weights["bias"].tolist() == [0] * 8
    assert gb.load_model(folder).weights["bias"].tolist() == [2] * 8


def test_saves_and_loads_at_once(folder, tmp_path):
    models, target = [version(folder, value) for value in (1, 2)], tmp_path / "saved"
    models[0].save(target)
    together = threading.Barrier(3, timeout=60)

    def repeat(call):
        try:
            for _ in range(25):
                together.wait()
                call(target)
        except gb.ModelError:
            together.abort()
            raise

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(repeat, [gb.load_model, *(model.save for model in models)]))
    assert mark_of(target) in (1, 2) and len(os.listdir(target)) == 2


def test_a_load_that_a_save_overtakes_gets_the_new_model(folder, tmp_path, monkeypatch):
    saves, read = [version(folder, value) for value in range(4)], loading.read_weights
    target = saves.pop().save(tmp_path / "saved")

    def save_then_read(*arguments, **options):
        if saves:
            saves.pop().save(target.parent)
        return read(*arguments, **options)

    monkeypatch.setattr(loading, "read_weights", save_then_read)
    assert mark_of(target) == 0


@pytest.mark.parametrize("unreadable", ["model.json", "MODEL.JSON.old"])
def test_nothing_is_deleted_on_doubt(folder, tmp_path, monkeypatch, unreadable):
    old, new, read = version(folder, 1), version(folder, 2), Path.read_bytes
    file = old.save(target := tmp_path / "saved")
    (target / unreadable).write_bytes(file.read_bytes())

    def run_out_of_descriptors(path):
        if path.name == unreadable:
            raise OSError(errno.EMFILE, "Too many open files")
        return read(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", run_out_of_descriptors)
        if unreadable == "model.json":
            with pytest.raises(gb.ModelError, match="Too many open files"):
                new.save(target)
        else:
            new.save(target)
    assert mark_of(target / unreadable) == 1


def test_the_next_save_tidies_after_a_killed_one(folder, tmp_path):
    version(folder, 1).save(target := tmp_path / "saved")
    script = f"""if True:
        import os, glbackend as gb
        steps = iter([False, True])
        os.fsync = lambda _: next(steps) and os._exit(9)
        gb.load_model({str(folder)!r}).save({str(target)!r})"""
    assert run_python("-c", script).returncode == 9
    assert mark_of(target) == 1 and len(list(target.glob("weights-*"))) == 2
    version(folder, 2).save(target)
    assert mark_of(target) == 2 and len(os.listdir(target)) == 2
