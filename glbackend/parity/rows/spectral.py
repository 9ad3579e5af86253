from __future__ import annotations

import numpy as np

from ..table import case, complexes, row

# Even and odd radices, the largest radix, nothing to do, and Bluestein's method short and long.
_CASES = [
    *(case(complexes(*shape)) for shape in [(3, 48), (2, 1, 105), (3, 23), (3, 1), (3, 29)]),
    case(complexes(2**17)).values_only(),
    case(complexes(70_001)).values_only(),
]

row("FFT", *_CASES, second_order=True)(np.fft.fft)
row("IFFT", *_CASES, second_order=True)(np.fft.ifft)
