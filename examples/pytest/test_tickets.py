"""ctypes lets go of the GIL during a call, as many native extensions do."""

import ctypes
import threading
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).resolve().with_name("libtickets.so")))
sell_ticket = library.sell_ticket


def test_tickets_differ() -> None:
    tickets: list[int] = []
    buyers = [threading.Thread(target=lambda: tickets.append(sell_ticket())) for _ in range(2)]
    for buyer in buyers:
        buyer.start()
    for buyer in buyers:
        buyer.join()
    assert tickets[0] != tickets[1]


def test_tickets_count_up() -> None:
    first = sell_ticket()
    assert sell_ticket() == first + 1


if __name__ == "__main__":
    test_tickets_differ()
