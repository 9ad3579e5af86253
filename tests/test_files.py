"""Files are replaced whole or not at all, and nothing is left beside them."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from glbackend.common.files import replacing


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (file := tmp_path / "a.bin").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(file) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert file.read_bytes() == b"old" and os.listdir(tmp_path) == ["a.bin"]


def test_links_and_permissions_survive(tmp_path):
    (file := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(file)
    with replacing(link) as stream:
        stream.write(b"new")
    assert link.is_symlink() and file.read_bytes() == b"new"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        with replacing(pipe) as stream:
            stream.write(b"new")
    assert received.result() == b"new" and pipe.is_fifo()


def test_writers_take_turns(tmp_path):
    (file := tmp_path / "count").write_text("0")

    def add_one(_):
        with replacing(file) as stream:
            stream.write(b"%d" % (int(file.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(60)))
    assert file.read_text() == "60" and os.listdir(tmp_path) == ["count"]


def test_the_longest_name_can_be_written(tmp_path):
    file = tmp_path / ("n" * 251 + ".png")
    with replacing(file) as stream:
        stream.write(b"whole")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"whole"]
