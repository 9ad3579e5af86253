"""Every GPU kernel is carried out by named program classes, through `run_webgl_program`."""

import numpy as np
import pytest

import glbackend as gb
from glbackend.common.dtypes import to_array
from glbackend.engine import Backend
from glbackend.engine.registry import KERNELS
from glbackend.parity import ROWS

ON_THE_GPU = sorted(name for name, kernel in KERNELS.items() if not kernel.host)
# These only give their input another shape.
DRAW_NOTHING = {"ExpandDims", "Identity", "Reshape"}


@pytest.fixture
def drawn(monkeypatch):
    """For each pass, the programs that it is a part of, outermost first. Nothing is compiled."""
    passes, running = [], []
    run = Backend.run_webgl_program

    def run_and_note(self, program, *arguments, **options):
        running.append(program)
        try:
            return run(self, program, *arguments, **options)
        finally:
            running.pop()

    def note_instead(self, description, inputs, dtype, **options):
        passes.append(list(running))
        return self.upload(np.zeros(description.output_shape, dtype.numpy))

    monkeypatch.setattr(Backend, "run_webgl_program", run_and_note)
    monkeypatch.setattr(Backend, "execute", note_instead)
    return passes


def run_cases(kernel):
    rng = np.random.default_rng(0)
    for case in ROWS[kernel].cases:
        inputs = gb.tree_map(lambda m: to_array(m(rng) if callable(m) else m)[0], case.inputs)
        gb.run_kernel(kernel, dict(zip(KERNELS[kernel].inputs, inputs, strict=False)), case.attrs)


def test_every_gpu_kernel_runs_named_programs(drawn):
    idle = set()
    for kernel in ON_THE_GPU:
        drawn.clear()
        run_cases(kernel)
        idle |= set() if drawn else {kernel}
        for programs in drawn:
            assert programs, f"{kernel} draws without run_webgl_program"
            for program in programs:
                assert isinstance(program, gb.GPGPUProgram), kernel
                assert type(program).__name__.endswith("Program"), kernel
                assert not type(program).__name__.startswith("_"), kernel
    assert idle == DRAW_NOTHING


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        ("Exp", "UnaryOpProgram"),
        ("SquaredDifference", "BinaryOpProgram"),
        ("Select", "SelectProgram"),
        ("Transpose", "TransposeProgram"),
        ("Concat", "ConcatProgram"),
        ("BatchMatMul", "MatMulProgram"),
        ("Conv2D", "Conv2DProgram"),
        ("Sum", "ReduceProgram"),
    ],
)
def test_programs_have_the_names_that_tfjs_gives_them(drawn, kernel, name):
    run_cases(kernel)
    assert name in {type(programs[0]).__name__ for programs in drawn}
