"""The programs in docs/interop.md, each run on a virtual X server and watched."""

import re

import pytest
from desktop import running
from support import ROOT

PAGE = (ROOT / "docs" / "interop.md").read_text("utf-8")


def code_after(heading):
    return re.search(rf"^#+ {heading}\n.*?^```py\n(.*?)^```", PAGE, re.M | re.S)[1]


@pytest.mark.ci("pygame, pyglet and Qt")
@pytest.mark.parametrize("toolkit", ["glfw", "pygame", "pyglet", "Qt"])
def test_a_recipe_shows_moving_waves_until_esc(toolkit, display, tmp_path):
    (tmp_path / "waves.py").write_text(code_after("Toolkits"), "utf-8")
    (tmp_path / "main.py").write_text(code_after(toolkit), "utf-8")
    with running(display, "Waves", tmp_path / "main.py") as desktop:
        seen = set()

        def has_moved():
            red, green, blue = desktop.pixels((100, 510))[0]
            if blue == 255 and abs((red / 127.5 - 1) ** 2 * 255 - green) < 6:
                seen.add(red // 32)
            return len(seen) >= 4

        desktop.until(has_moved)
        desktop.quit()
