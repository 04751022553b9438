"""Runs the threads of a Python workload."""

import os
import threading
from collections.abc import Callable


def run(*routines: Callable[[], None]) -> None:
    """Run each routine on a thread of its own. An exception in any of them fails the process."""

    def fail(problem: threading.ExceptHookArgs) -> None:
        threading.__excepthook__(problem)
        os._exit(1)

    threading.excepthook = fail
    threads = [threading.Thread(target=routine) for routine in routines]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
