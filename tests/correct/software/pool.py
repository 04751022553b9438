"""Sums squares through a thread pool, a queue and a lock."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

lock = threading.Lock()
squares: dict[int, int] = {}
finished: queue.Queue[int] = queue.Queue()


def square(number: int) -> int:
    with lock:
        squares[number] = number * number
    finished.put(number)
    return number * number


with ThreadPoolExecutor(3) as pool:
    results = pool.map(square, range(20))
    assert sorted(finished.get() for _ in range(20)) == list(range(20))
    assert sum(results) == sum(squares.values()) == 2470
