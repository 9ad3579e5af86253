"""The player passes a linter and the type checker, and an export's declarations describe it."""

import subprocess

import numpy as np
import pytest
from support import ROOT

import glbackend as gb

pytestmark = pytest.mark.ci("npm")

TOOLS = ROOT / "tests" / "helpers" / "web"

PAGE = """
import { load } from './model.js';

const model = await load({ gl: document.createElement('canvas').getContext('webgl2')! });
const results = await model.predict({ 'a "picture" */': new Image(), gain: 2 }, { range: [0, 1] });
const counts: Int32Array = results.counts.data;
model.draw({ output: 'brighter' });
// @ts-expect-error: an input is missing
model.run({ gain: counts });
// @ts-expect-error: a scalar takes no picture
model.run({ 'a "picture" */': [], gain: new Image() });
// @ts-expect-error: there is no such output
model.draw({ output: 'darker' });
"""


def run(*command):
    done = subprocess.run(command, cwd=TOOLS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_player_is_clean_and_a_page_is_checked_against_the_declarations(tmp_path):
    """One test, so that parallel workers never install into the same folder at once."""
    run("npm", "install", "--no-package-lock", "--ignore-scripts", "--no-audit")
    run("npm", "run", "check")

    def brighten(inputs):
        picture, gain = inputs.values()
        return {"brighter": picture * gain, "counts": gb.argmax(picture, -1)}

    examples = {'a "picture" */': np.zeros((1, 4, 4, 3)), "gain": np.float32(1)}
    gb.export_webgl(brighten, examples, tmp_path)
    (tmp_path / "page.ts").write_text(PAGE)
    options = "--strict --noEmit --target es2022 --module es2022 --moduleResolution bundler"
    run(TOOLS / "node_modules" / ".bin" / "tsc", *options.split(), tmp_path / "page.ts")
