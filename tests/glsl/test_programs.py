from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from passes import forced_profile

import glbackend as gb
from glbackend.device.linking import CompiledProgram
from glbackend.glsl import LOOP_BUDGET
from glbackend.glsl.includes import Source, resolve


def run(code, shape, dtype="float32", **inputs):
    program = SimpleNamespace(variable_names=list(inputs), output_shape=list(shape), user_code=code)
    return gb.backend().run_webgl_program(program, list(inputs.values()), dtype).numpy()


@pytest.mark.parametrize("rank", range(7))
def test_the_dialect_at_every_rank(rank, rng, dispatch):
    shape = (2, 3, 1, 5, 2, 3)[:rank]
    x, b = rng.normal(size=shape), rng.normal(size=(*shape[-2:-1], 1)[:rank])
    kind = f"ivec{rank}" if rank > 1 else "int"
    coordinates = "c" if rank == 1 else ", ".join(f"c.{field}" for field in "xyzwuv"[:rank])
    code = f"""void main() {{
        {kind} c = getOutputCoords();
        setOutput(getX({coordinates}) - getBiasAtOutCoords() * getScale());
    }}"""
    np.testing.assert_allclose(run(code, shape, x=x, bias=b, scale=2.0), x - 2 * b, atol=1e-6)


def test_the_dialects_helpers(dispatch):
    code = """
        const ivec2 outShape = ivec2(7, 7);
        void main() {
            float buffer = getAAtOutCoords();
            if (isnan(buffer)) { setOutput(NAN); return; }
            int a = round(buffer);
            setOutput(float(100 * idiv(a, 2, sign(buffer)) + imod(a, 4) + outShape.x * AShape));
        }"""
    np.testing.assert_array_equal(run(code, [3], A=[6.5, -7.0, np.nan]), [324, -382, np.nan])


def test_integer_inputs_and_outputs():
    code = "void main() { int i = getOutputIndex(); setOutput(readX(i) + int(getFlags(i))); }"
    result = run(code, [2], "int32", x=[16777216, -5], flags=[True, False])
    assert result.tolist() == [16777217, -5]


def test_blocks_can_be_read_back_and_by_other_programs(dispatch):
    code = """void computeBlock(int block, out Texel results[BLOCK_TEXELS]) {
        for (int i = 0; i < BLOCK_TEXELS; i++) results[i] = vec4(laneIndices(4 * block + i));
    }"""
    program = SimpleNamespace(variable_names=[], output_shape=[999], user_code=code, block_texels=4)
    result = gb.backend().run_webgl_program(program, [])
    assert result.tolist() == list(range(999)) and (result + 1).tolist() == list(range(1, 1000))


@pytest.fixture(params=[False, True], ids=["plainly", "by bits"])
def converting(request):
    with forced_profile(gb.backend().device_profile, "auto", converts_by_bits=request.param):
        yield


def test_floats_of_every_size_are_truncated_exactly(rng, converting):
    x = np.ldexp(rng.uniform(-1, 1, 4000), rng.integers(-2, 32, 4000)).astype(np.float32)
    x[:4] = -(2.0**31), 2.0**31 - 128, 65535.996, -65536
    np.testing.assert_array_equal(gb.cast(x, "int32"), x.astype(np.int32))


def test_index_division_is_exact(rng, converting):
    divisors = np.concatenate([np.arange(1, 500), rng.integers(1, 2**30, 500), [2**30]])
    multiples = rng.integers(0, 2**30, (50, divisors.size)) // divisors * divisors
    indices = np.clip(multiples + rng.integers(-1, 2, multiples.shape), 0, 2**30)
    code = """void main() {
        ivec2 c = getOutputCoords();
        setOutput(divideIndex(readNAt(c.x, c.y), readD(c.y)));
    }"""
    result = run(code, indices.shape, "int32", n=indices, d=divisors)
    np.testing.assert_array_equal(result, indices // divisors)


@dataclass(frozen=True)
class Affine(gb.GPGPUProgram):
    variable_names = ("x",)
    user_code = (
        "Texel computeTexel(int t) { return readXTexel(t) * scale + vec4(shift[1] * SIGN); }"
    )
    output_shape: tuple
    scale: gb.Uniform[float]
    shift: gb.Size[tuple[int, int]]
    sign: gb.Define[int] = -1


@pytest.mark.usefixtures("no_programs")
def test_uniforms_and_shapes_do_not_recompile():
    backend = gb.backend()
    backend.run_webgl_program(Affine((2,), 1.0, (0, 0)), [np.ones(2)])
    gb.add(np.ones(2), np.ones(2))
    before = gb.memory().programs
    for size in range(2, 102):
        result = backend.run_webgl_program(Affine((size,), size / 2, (0, size)), [np.ones(size)])
        assert (result + result).tolist() == [-size] * size
    assert gb.memory().programs == before


def test_a_hot_pass_is_baked_and_gives_the_same(monkeypatch):
    program, backend = Affine((5,), 0.25, (0, -31)), gb.backend()
    eager_to_bake = backend.device_profile.with_costs(work_before_baking=1)
    monkeypatch.setattr(backend, "device_profile", eager_to_bake)
    backend.device.call(backend.device.programs.clear)
    results = [backend.run_webgl_program(program, [np.ones(5)]).tolist() for _ in range(20)]
    assert results == [[31.25] * 5] * 20 and gb.memory().programs == 2


def test_the_program_cache_is_bounded(monkeypatch):
    backend = gb.backend()
    monkeypatch.setattr(backend.device.programs, "capacity", 2)
    for sign in (2, 3, 4, 2):
        assert backend.run_webgl_program(Affine((1,), 0.0, (0, 1), sign), [[1.0]]).item() == sign
    assert gb.memory().programs == 2


def run_three_programs(x):
    for sign in (2, 3, 4):
        x = gb.backend().run_webgl_program(Affine((1,), 1.0, (0, 1), sign), [x])
    return x


@pytest.fixture
def compile_steps(no_programs, monkeypatch):
    steps = []

    def note(name):
        step = getattr(CompiledProgram, name)
        monkeypatch.setattr(CompiledProgram, name, lambda *args: (steps.append(name), step(*args)))

    note("start")
    note("finish")
    return steps


def test_a_capture_starts_all_its_programs_before_it_waits_for_one(compile_steps):
    assert gb.jit(run_three_programs)(gb.tensor([1.0])).item() == 10
    assert compile_steps == ["start"] * 3 + ["finish"] * 3


def test_a_captures_programs_do_not_push_each_other_out_of_a_full_cache(compile_steps, monkeypatch):
    backend = gb.backend()
    monkeypatch.setattr(backend.device.programs, "capacity", 3)
    for sign in (5, 6, 7):
        backend.run_webgl_program(Affine((1,), 0.0, (0, 1), sign), [[1.0]]).item()
    compile_steps.clear()
    assert gb.jit(run_three_programs)(gb.tensor([1.0])).item() == 10
    assert compile_steps.count("start") == 3


def test_a_compile_error_names_the_file_line_and_text(tmp_path, dispatch):
    (tmp_path / "inner.glsl").write_text("/* two\nlines */\nfloat one() { return missing; }\n")
    (tmp_path / "outer.glsl").write_text('#include "inner.glsl"\nvoid main() { setOutput(one()); }')
    program = SimpleNamespace(variable_names=[], output_shape=[1], shader=tmp_path / "outer.glsl")
    with pytest.raises(
        gb.ShaderError, match=r"inner.glsl:3: .*\n +float one\(\) \{ return missing"
    ):
        gb.backend().run_webgl_program(program, [])


def test_files_as_editors_save_them_and_circular_includes(tmp_path):
    text = '\ufeff#include "a.glsl" // größe\r\nvoid main() { setOutput(one()); }'
    (tmp_path / "main.glsl").write_bytes(text.encode())
    (tmp_path / "a.glsl").write_bytes(b'#include "main.glsl"\n// \xe9\nfloat one() { return 1.0; }')
    program = SimpleNamespace(variable_names=[], output_shape=[], shader=tmp_path / "main.glsl")
    assert gb.backend().run_webgl_program(program, []).item() == 1


def test_the_loop_budget_is_enforced():
    code = "Texel computeTexel(int t) { return vec4(0.0); }"
    program = SimpleNamespace(variable_names=[], output_shape=[1], user_code=code)
    program.loop_steps = LOOP_BUDGET + 1
    with pytest.raises(gb.LimitError, match="budget"):
        gb.backend().run_webgl_program(program, [])


def test_an_undeclared_long_loop_is_right_or_nan(dispatch):
    code = """void main() {
        float total = 0.0;
        for (int i = 0; i < int(getN()); i++) total += getX(i & 1);
        setOutput(total);
    }"""
    assert run(code, [1], n=1000, x=np.ones(2)) == 1000
    result = run(code, [1], n=100_000, x=np.ones(2))
    assert result == 100_000 or np.isnan(result)


@pytest.mark.parametrize(
    ("code", "inputs", "message"),
    [
        ("void main() {}", {"x; int y": 1.0}, "not a name"),
        ("void main() {}", {f"x{i}": [1.0, 2.0] for i in range(16)}, "may read 15"),
        ("void main() {}", {"x": [1j]}, "complex64"),
        ("float other() { return 1.0; }", {}, "must define"),
        ("uniform float k; void main() { setOutput(k); }", {}, "nothing sets the uniforms k"),
        ("uniform B { float k; }; void main() { setOutput(k); }", {}, "sets the uniforms k:"),
        ('\n#include "nowhere.glsl"\nvoid main() {}', {}, ":2: no shader file 'nowhere.glsl'"),
    ],
)
def test_bad_programs(code, inputs, message):
    with pytest.raises(gb.GLBackendError, match=message):
        run(code, [1], **inputs)


PIECES = [
    "#include",
    " ",
    '"',
    "<",
    ">",
    "\n",
    "/*",
    "*/",
    "//",
    "a.glsl",
    "b.glsl",
    "..",
    "/",
    "\0",
]
GLSL = st.lists(
    st.sampled_from([*PIECES, '\n#include "a.glsl"\n', '\n#include "b.glsl"\n', "x" * 300])
    | st.text(max_size=3),
    max_size=12,
).map("".join)


@settings(max_examples=300)
@given(main=GLSL, a=GLSL, b=st.binary(max_size=20), target=GLSL)
def test_the_resolver_gives_lines_or_a_shader_error(tmp_path, main, a, b, target):
    (tmp_path / "a.glsl").write_text(a, encoding="utf-8")
    (tmp_path / "b.glsl").write_bytes(b)
    for text in (main, f'#include "{target}"'):
        try:
            code = resolve((Source("main", text, tmp_path),))
        except gb.ShaderError as error:
            assert str(error).startswith(("main:", str(tmp_path)))
        else:
            assert not any(line.text.strip().startswith("#include ") for line in code.parts[0])


@pytest.mark.parametrize(
    ("shape", "other"),
    [
        ((301, 35, 7), (35, 7)),
        ((30_000, 3), (3,)),
        ((9, 3), (9, 1)),
        ((5, 6, 7), (6, 1)),
        ((3, 5, 7, 3), (3, 1, 7, 1)),
        ((7, 2), (7, 1)),
    ],
)
def test_each_way_of_reading_a_broadcast_operand(shape, other, rng):
    a, b = rng.integers(-99, 99, shape), rng.integers(-99, 99, other)
    for subtract in (gb.sub, gb.jit(gb.sub)):
        np.testing.assert_array_equal(subtract(a.astype(float), b).numpy(), a - b)


def one_input(code):
    return SimpleNamespace(variable_names=["x"], output_shape=[3], user_code=code)


@pytest.mark.parametrize("helper", ["opAdd", "opRelu", "mathKeepNan", "opIdentity"])
def test_a_helper_may_have_the_name_of_a_library_function(helper):
    code = f"""vec4 {helper}(vec4 a, vec4 b) {{ return a - b; }}
        void main() {{ setOutput({helper}(vec4(getXAtOutCoords()), vec4(1.0)).x); }}"""
    function = gb.jit(lambda x: gb.relu(gb.backend().run_webgl_program(one_input(code), [x]) + x))
    assert function(np.array([-1.0, 2.0, 3.0])).tolist() == [0, 3, 5]


def test_round_and_isnan_take_every_vector():
    code = """void main() {
        float x = getXAtOutCoords();
        bool bad = any(isnan(vec2(x))) || any(isnan(vec3(x)));
        setOutput(bad ? -1 : round(vec2(x)).y + round(vec3(x)).z);
    }"""
    result = gb.backend().run_webgl_program(one_input(code), [[1.4, 2.5, np.nan]])
    assert result.tolist() == [2, 6, -1]


@pytest.mark.parametrize("function", ["dFdx", "dFdyFine", "fwidth"])
def test_derivatives_are_refused(function):
    program = one_input(f"void main() {{ setOutput({function}(getXAtOutCoords())); }}")
    with pytest.raises(gb.ShaderError, match=function):
        gb.backend().run_webgl_program(program, [np.ones(3)])
