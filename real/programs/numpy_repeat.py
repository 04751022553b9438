"""Two threads call repeat on one array, which neither changes."""

import numpy as np
import together

array = np.arange(10)


def repeat() -> None:
    for _ in range(20):
        assert array.repeat(3).size == 30


together.run(repeat, repeat)
