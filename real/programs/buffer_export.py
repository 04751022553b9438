"""buffer_export.py THREADS: the threads export the buffers of the same new NumPy arrays."""

import sys

import numpy as np
import together

arrays = [np.arange(8.0) for _ in range(20)]


def export() -> None:
    for array in arrays:
        with memoryview(array) as view:
            assert (view.format, view.shape, view[7]) == ("d", (8,), 7.0)


together.run(*[export] * int(sys.argv[1]))
