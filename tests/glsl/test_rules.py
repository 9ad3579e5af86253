"""The rules that keep shaders right on drivers that are stricter, or buggier, than Mesa's."""

import numpy as np
import pytest
from passes import forced_profile
from shader_rules import broken_rules, without_integer_abs

import glbackend as gb
from glbackend.device.families import GENERIC
from glbackend.glsl.includes import SHADERS
from glbackend.glsl.target import Target


def test_no_shader_file_breaks_a_rule():
    files = [path for path in SHADERS.rglob("*.glsl") if path.parent.name != "mpv"]
    broken = {path.name: broken_rules(path.read_text("utf-8")) for path in files}
    assert len(files) > 100 and {name: rules for name, rules in broken.items() if rules} == {}


@pytest.mark.parametrize(
    ("code", "is_allowed"),
    [
        ("shared Texel a[4][N]; a[i][b[j]] = x; y = a[i][j][k];", True),
        ("shared float a[4]; a[i] = x;", True),
        ("shared Texel a[4][N]; a[i][j][k % 4] =\n x;", False),
        ("shared vec4 a[4]; a[i].y += x;", False),
        ("struct Place { int index; };", False),
        ("#define TWO \\\n 2", False),
        ("flat in ivec4 slots[2];", False),
        ("x = uintBitsToFloat(0x7f800000u);", False),
    ],
)
def test_the_rules_notice(code, is_allowed):
    assert (broken_rules(code) == []) == is_allowed


def plans_of(monkeypatch, function):
    monkeypatch.setattr(gb.backend(), "on_new_plan", (plans := []).append)
    with forced_profile(GENERIC, "fragment"):
        function()
    return plans


def test_a_baked_infinity_stays_hidden(monkeypatch):
    for plan in plans_of(monkeypatch, lambda: gb.max(gb.max_pool(gb.ones((1, 4, 4, 4)), 2, 2, 0))):
        assert broken_rules(plan.shader(bake=True).text) == []


def test_abs_of_an_integer_is_noticed(monkeypatch):
    class Program:
        variable_names, output_shape = (), (4,)
        user_code = "void main() { setOutput(abs(getOutputCoords())); }"

    (plan,) = plans_of(monkeypatch, lambda: gb.backend().run_webgl_program(Program(), []))
    shader, device = plan.shader(Target("fragment", "es")), gb.backend().device
    with pytest.raises(gb.ShaderError, match="floatAbs"):
        device.call(device.programs.compile, shader._replace(text=without_integer_abs(shader.text)))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_patch_keeps_every_bit(rng, dtype):
    bits = rng.integers(-(2**31), 2**31, (2, 64, 64), np.int32)
    bits[1, 0, :4] = -(2**31), 2**31 - 1, -1, 0x7F800000
    old, new = bits.view(dtype)
    update = gb.jit(gb.dynamic_update_slice, donate=0)
    got = update(gb.tensor(old), gb.tensor(new[:9]), gb.tensor([5, 0])).numpy().view(np.int32)
    np.testing.assert_array_equal(got, np.concatenate([bits[0, :5], bits[1, :9], bits[0, 14:]]))
