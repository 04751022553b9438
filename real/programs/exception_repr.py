"""One thread assigns an exception's args while another takes its repr."""

import together

error = Exception("attempt", 0)


def assign() -> None:
    for attempt in range(20):
        error.args = ("attempt", attempt)


def describe() -> None:
    for _ in range(20):
        text = repr(error)
        assert text.startswith("Exception('attempt', "), text


together.run(assign, describe)
