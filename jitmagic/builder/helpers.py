"""Python processes that work for this one, and end when it does."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import threading
import time

from .versions import PACKAGE

_START = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from jitmagic.builder.helpers import serve; serve(sys.argv[2], int(sys.argv[3]))"
)


def command(module: str) -> list[str]:
    """Runs the module's `main`. Start it in a process group of its own, which it will end."""
    return [sys.executable, "-P", "-c", _START, os.path.dirname(PACKAGE), module, str(os.getpid())]


def serve(module: str, parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_parent, daemon=True).start()
    importlib.import_module(module).main()
