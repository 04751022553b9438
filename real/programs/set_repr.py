"""One thread fills and clears a set. Its repr, taken by another, must never look like a dict."""

import together

items: set[int] = set()


def refill() -> None:
    for _ in range(20):
        items.update(range(10))
        items.clear()


def describe() -> None:
    for _ in range(20):
        assert repr(items) != "{}", "the repr of a set was {}"


together.run(refill, describe)
