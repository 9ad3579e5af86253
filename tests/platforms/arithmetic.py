"""Fails unless gpu_arithmetic.c has taken hold, since tests under it would then prove nothing."""

import sys

import numpy as np

import glbackend as gb


def in_glsl(formula, a, b):
    program = gb.GPGPUProgram()
    program.variable_names, program.output_shape = ["A", "B"], a.shape
    program.user_code = f"""
        void main() {{
          float a = getAAtOutCoords(), b = getBAtOutCoords();
          setOutput({formula});
        }}"""
    return gb.backend().run_webgl_program(program, [gb.tensor(a), gb.tensor(b)]).numpy()


def main():
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 1000)).astype(np.float32)
    on_a_cpu = {"a / b": a / b, "a * b - 2.0": a * b - 2, "sqrt(a)": np.sqrt(a)}
    for formula, want in on_a_cpu.items():
        if (in_glsl(formula, a, b) == want).mean() > 0.9:
            sys.exit(f"{formula} is rounded as on a CPU, so gpu_arithmetic.c has not taken hold")


if __name__ == "__main__":
    main()
