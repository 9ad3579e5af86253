"""The file that keeps a tuning, and the backends that load it."""

import json
from types import SimpleNamespace

import pytest
from support import run_python

import glbackend as gb
from glbackend.cli import main
from glbackend.device import tuned
from glbackend.device.families import LLVMPIPE, NVIDIA
from glbackend.device.tuned import CHOICES, TILES, store_tuning, tuned_profile, tuning_file

TUNING = {"dispatch": "fragment", "tiles": TILES[1:3], "big_blocks": CHOICES["big_blocks"][1]}


def context_of(renderer="NVIDIA T4/PCIe/SSE2", version="4.6.0 NVIDIA 550.54", profile=NVIDIA):
    return SimpleNamespace(renderer=renderer, version=version, profile=profile)


def test_only_the_tuned_fields_change():
    store_tuning(context_of(), TUNING)
    profile = tuned_profile(context_of())
    assert profile == NVIDIA.with_costs(**TUNING) != NVIDIA
    assert [tile.rows for tile in profile.tiles] == [128, 128]
    assert profile.costs.big_blocks[0].rows == 16


def test_another_device_driver_or_version_is_not_tuned(monkeypatch):
    store_tuning(context_of(), TUNING)
    assert tuned_profile(context_of(renderer="NVIDIA L4/PCIe/SSE2")) == NVIDIA
    assert tuned_profile(context_of(version="4.6.0 NVIDIA 560.1")) == NVIDIA
    old = tuning_file(context_of())
    monkeypatch.setattr(tuned, "__version__", "99.0")
    assert tuned_profile(context_of()) == NVIDIA
    old.rename(tuning_file(context_of()))
    assert tuned_profile(context_of()) == NVIDIA


@pytest.mark.parametrize(
    ("headless", "window"),
    [
        ("4.6.0 NVIDIA 550.54", "4.3.0 NVIDIA 550.54"),
        ("4.5 (Core Profile) Mesa 22.3.6", "4.5 (Compatibility Profile) Mesa 22.3.6"),
        ("4.6.0 Core Profile Context 23.9.1", "4.6.0 Compatibility Profile Context 23.9.1"),
    ],
)
def test_a_window_on_the_same_driver_shares_the_tuning(headless, window):
    store_tuning(context_of(version=headless), TUNING)
    assert tuned_profile(context_of(version=window)).tiles == TUNING["tiles"]


@pytest.mark.parametrize(
    "content", [b"", b'{"for": {', b"\xff\xfe\0", b"[]", b"{}", b"[" * 99_999], ids=len
)
def test_a_corrupt_file_is_ignored(content):
    store_tuning(context_of(), TUNING)
    tuning_file(context_of()).write_bytes(content)
    assert tuned_profile(context_of()) == NVIDIA


@pytest.mark.parametrize(
    "setting",
    [
        {"dispatch": "vertex"},
        {"largest_team": 64},
        {"largest_team": True},
        {"busy_invocations": 0},
        {"shortest_chunk": "32"},
        {"tiles": [[[8, 2], 16, 5]]},
        {"tiles": None},
        {"big_blocks": [[64, 2]]},
        {"band_work": None},
    ],
    ids=json.dumps,
)
def test_a_value_that_tuning_never_gives_is_ignored(setting):
    store_tuning(context_of(), {**TUNING, **setting})
    assert tuned_profile(context_of()) == NVIDIA


def test_a_cache_that_is_not_a_folder_is_ignored(cache):
    cache.write_text("")
    assert tuned_profile(context_of()) == NVIDIA


def test_a_new_backend_loads_it_and_the_variable_overrides_its_path():
    store_tuning(gb.backend().device.context, {"dispatch": "compute", "shortest_chunk": 8})
    script = "import glbackend; b = glbackend.backend(); "
    script += "print(b.dispatch, b.device_profile.costs.shortest_chunk)"
    assert run_python("-c", script, GLBACKEND_DISPATCH="").stdout == "compute 8\n"
    assert run_python("-c", script, GLBACKEND_DISPATCH="fragment").stdout == "fragment 8\n"


def test_info_tells_the_state_and_forget_deletes_only_this_device(capsys, cache):
    def info():
        assert main(["info"]) == 0
        return capsys.readouterr().out.split("  tuned")[1].splitlines()[0].strip()

    context = gb.backend().device.context
    assert info().startswith("no (") and not cache.exists()
    store_tuning(context_of(), TUNING)
    store_tuning(context_of(context.renderer, "4.5 Mesa 1.0", LLVMPIPE), TUNING)
    assert "another driver" in info()
    store_tuning(context, {"largest_team": 4})
    assert info() == f"yes, {tuning_file(context)} changes largest_team"
    tuning_file(context).write_text("{")
    assert "is ignored" in info()

    assert main(["tune", "--forget"]) == 0
    assert capsys.readouterr().out.count("Deleted") == 2
    assert list(cache.iterdir()) == [tuning_file(context_of())]
    assert main(["tune", "--forget"]) == 0 and "No tuning" in capsys.readouterr().out
