"""One thread grows and empties a list while another takes slices of it."""

import together

items: list[list[int]] = []


def refill() -> None:
    for _ in range(20):
        items.extend([[7] for _ in range(10)])
        items.clear()


def take_slices() -> None:
    for _ in range(20):
        assert all(item == [7] for item in items[1:8])


together.run(refill, take_slices)
