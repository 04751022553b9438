"""A client that waits for a helper outside the trial, which answers through a passed descriptor.

Usage: outsider.py helper | outsider.py CASE
"""

import os
import select
import socket
import sys
import time

ADDRESS = "helper.socket"
DELAY = 0.15  # many times as long as it takes to see a deadlock
ONE = (1).to_bytes(8, sys.byteorder)


def serve() -> None:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("unready.socket")
    listener.listen()
    os.rename("unready.socket", ADDRESS)
    while True:
        client, _ = listener.accept()
        _, passed, _, _ = socket.recv_fds(client, 1, 1)
        if not passed:
            passed = [os.eventfd(0)]
            socket.send_fds(client, [b"."], passed)
        time.sleep(DELAY)
        os.write(passed[0], ONE)
        os.close(passed[0])


def wait_for_helper(case: str) -> None:
    helper = socket.socket(socket.AF_UNIX)
    helper.connect(ADDRESS)
    if case == "received":
        helper.send(b".")
        ours = socket.recv_fds(helper, 1, 1)[1][0]
    else:
        if case == "socket":
            ours, theirs = (end.detach() for end in socket.socketpair())
        elif case == "eventfd":
            ours = theirs = os.eventfd(0)
        else:
            ours, theirs = os.pipe()
        socket.send_fds(helper, [b"."], [theirs])
        if case == "closed":
            os.close(theirs)
    select.select([ours], [], [])
    assert os.read(ours, len(ONE)) == ONE
    if case == "deadlock":
        os.read(os.pipe()[0], 1)


if sys.argv[1] == "helper":
    serve()
else:
    wait_for_helper(sys.argv[1])
