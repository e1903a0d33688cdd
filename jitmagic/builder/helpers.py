"""Python processes that work for this one, and end when it does."""

import importlib
import os
import signal
import sys
import threading
import time

from .versions import PACKAGE

_START = (
    "import sys; sys.path += sys.argv[3:]; "
    "from jitmagic.builder.helpers import serve; serve(sys.argv[1], int(sys.argv[2]))"
)


def command(module: str) -> list[str]:
    """Runs the module's `main`. Start it in a process group of its own, which it will end."""
    # These come last, so that a user's random.py does not hide Python's.
    folders = [os.path.dirname(PACKAGE), *map(os.path.abspath, sys.path)]
    return [sys.executable, "-P", "-c", _START, module, str(os.getpid()), *folders]


def serve(module: str, parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_parent, daemon=True).start()
    importlib.import_module(module).main()
