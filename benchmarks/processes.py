"""A process for each tool, so that none disturbs another."""

import contextlib
import functools
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

_CACHES = ("JITMAGIC_CACHE_DIR", "IPYTHONDIR", "XDG_CACHE_HOME", "TVM_FFI_CACHE_DIR", "TORCH_EXTENSIONS_DIR")  # fmt: skip


@contextlib.contextmanager
def started(home: str) -> Iterator[Callable[..., Any]]:
    """Gives a way to call functions there. `home` holds every cache; with none, they are empty."""
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as spare,
        ProcessPoolExecutor(1, spawn, _move_in, (home or spare,)) as pool,
    ):
        try:
            yield functools.partial(_call, pool)
        finally:
            _call(pool, _stop_background)


def environment(home: str) -> dict[str, str]:
    return {name: os.path.join(home, name) for name in _CACHES} | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "JITMAGIC_CACHE_SIZE": "4G",
        "PYTHONDONTWRITEBYTECODE": "",  # or each import would be timed with its compilation
    }


def once(home: str, function: Callable[..., Any], *arguments: Any) -> Any:
    print(function.__name__, *arguments, flush=True)
    with started(home) as call:
        return call(function, *arguments)


def _call(pool: ProcessPoolExecutor, function: Callable[..., Any], *arguments: Any) -> Any:
    return pool.submit(function, *arguments).result()


def _move_in(home: str) -> None:
    os.chdir(home)
    os.environ.update(environment(home))
    sys.dont_write_bytecode = False


def _stop_background() -> None:
    if background := sys.modules.get("jitmagic.builder.background"):
        background.stop()
