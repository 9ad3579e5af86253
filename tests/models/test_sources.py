"""A model as it was downloaded or mended loads as a clean one does, and wrong files are named."""

import json
import shutil
import zipfile

import pytest
from graphs import classifier

import glbackend as gb
from glbackend.models.metadata import read_metadata

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
PAGE = b"\n<!DOCTYPE html>\n" + b"<p>" * 1000


@pytest.fixture
def folder(tmp_path):
    return classifier().write(tmp_path / "download" / "net")


def assert_whole(path):
    assert gb.load_model(path).weights["dense"].tolist() == classifier().weights["dense"].tolist()


def name_shard(folder, path):
    document = json.loads((folder / "model.json").read_text())
    document["weightsManifest"][0]["paths"] = [path]
    (folder / "model.json").write_text(json.dumps(document))


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_archives(folder, tmp_path, kind, is_wrapped):
    (folder / "metadata.json").write_text("{}")
    (folder / "._model.json").write_bytes(b"\0\5\x16\7")
    shutil.copytree(folder, folder.parent / "__MACOSX")
    root = folder.parent if is_wrapped else folder
    assert_whole(root)
    assert_whole(archive := shutil.make_archive(tmp_path / "net", kind, root))
    with open(archive, "r+b") as stream:
        stream.truncate(stream.seek(0, 2) // 2)
    with pytest.raises(gb.ModelError, match="damaged or cut short"):
        gb.load_model(archive)


@pytest.mark.parametrize(
    "written, on_disk",
    [
        ("my%20weights.bin", "my weights.bin"),
        ("my%20weights.bin", "my%20weights.bin"),
        ("my weights.bin", "my%20weights.bin"),
        ("./weights.bin", "WEIGHTS.BIN"),
        ("n\u00e9.bin", "ne\u0301.bin"),
    ],
)
def test_other_spellings_of_a_name(folder, tmp_path, written, on_disk):
    name_shard(folder, written)
    (folder / "weights.bin").rename(folder / on_disk)
    (folder / "model.json").rename(folder / "MODEL.JSON")
    assert_whole(folder)
    assert_whole(shutil.make_archive(tmp_path / "net", "zip", folder))


@pytest.mark.parametrize(
    "path, message",
    [("%2E%2E/out.bin", "leaves the model's folder"), ("loop", "loop is missing")],
)
def test_paths_that_lead_nowhere(folder, path, message):
    (folder / "weights.bin").rename(folder.parent / "out.bin")
    (folder / "loop").symlink_to("loop")
    name_shard(folder, path)
    with pytest.raises(gb.ModelError, match=message):
        gb.load_model(folder)


def test_a_long_shard_is_refused_unless_it_only_gained_a_line_break(folder):
    data = (folder / "weights.bin").read_bytes()
    (folder / "weights.bin").write_bytes(data + b"\r\n")
    assert_whole(folder)
    (folder / "weights.bin").write_bytes(data[:9] + b"\r" + data[9:])
    with pytest.raises(gb.ModelError, match=r"declare 1004 bytes.*weights.bin.*1005"):
        gb.load_model(folder)


def test_an_empty_archive_is_named(tmp_path):
    zipfile.ZipFile(tmp_path / "model.zip", "w").close()
    with pytest.raises(gb.ModelError, match="the archive is empty"):
        gb.load_model(tmp_path / "model.zip")


@pytest.mark.parametrize(
    "content", [b"\x08\x07\x12", bytes(range(256)) * 9999, "{ }" * 9999], ids=range(3)
)
def test_content_in_place_of_a_path_gets_one_line(content):
    with pytest.raises(gb.DTypeError, match=r"^expected a path, got .{,60}$"):
        gb.load_model(content)


@pytest.mark.parametrize(
    "text, cause", [('{"labels": ["a"],}', "not valid JSON"), ("", "empty"), ("null", "object")]
)
def test_broken_metadata_is_an_error(folder, text, cause):
    assert read_metadata(folder).labels == ()
    (folder / "metadata.json").write_text(text)
    with pytest.raises(gb.ModelError, match=f"metadata.json must be mended.*{cause}"):
        read_metadata(folder)


@pytest.mark.parametrize("name", ["model.json", "weights.bin"])
@pytest.mark.parametrize("content, cause", [(POINTER, "Git LFS pointer"), (PAGE, "web page")])
def test_a_failed_download_is_named(folder, name, content, cause):
    (folder / name).write_bytes(content)
    with pytest.raises(gb.ModelError, match=f"{name}.* is a {cause}"):
        gb.load_model(folder)


@pytest.mark.parametrize(
    "name, cause", [("keras_model.h5", "Keras"), ("saved_model.pb", "SavedModel")]
)
def test_a_model_of_another_kind_is_named(tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"\x08\x01")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(tmp_path / name, name)
    for path in (tmp_path, tmp_path / name, tmp_path / "all.zip"):
        with pytest.raises(gb.ModelError, match=f"{cause}.*tensorflowjs_converter"):
            gb.load_model(path)
