"""Keeps OpenMP working after a fork, where a child would wait for its parent's threads."""

import ctypes
import os
from typing import Any

_RESTART = "KMP_INIT_AT_FORK"

_pauses: dict[int | None, Any] = {}


def prepare_for_forks(library: ctypes.CDLL) -> None:
    """GCC's runtime must be paused. LLVM's must not be, and can restart by itself."""
    if hasattr(library, "__kmpc_fork_call"):
        _start_with_restarts(library)
    elif pause := getattr(library, "omp_pause_resource_all", None):
        _pauses[ctypes.cast(pause, ctypes.c_void_p).value] = pause


def _start_with_restarts(library: ctypes.CDLL) -> None:
    """Importing joblib or scikit-learn would turn them off."""
    os.unsetenv(_RESTART)
    library.omp_get_level()  # the first call reads the environment
    if _RESTART in os.environ:
        os.putenv(_RESTART, os.environ[_RESTART])


def _pause() -> None:
    for pause in _pauses.values():
        pause(1)  # omp_pause_soft


os.register_at_fork(before=_pause)
