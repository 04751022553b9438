"""A correct threaded test whose time goes into importing NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np


def sum_below(limit: int) -> int:
    return int(np.arange(limit).sum())


with ThreadPoolExecutor(2) as pool:
    assert list(pool.map(sum_below, [10, 100])) == [45, 4950]
