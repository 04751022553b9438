"""memoryviews.py THREADS CALLS: each thread takes Cython views of a buffer of its own."""

import sys

import together
import views

THREADS, CALLS = map(int, sys.argv[1:])


def take_views() -> None:
    buffer = bytearray(b"view")
    for _ in range(CALLS):
        assert views.first_byte(buffer) == buffer[0]


together.run(*[take_views] * THREADS)
