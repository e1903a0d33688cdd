"""Pickles carry a cell's recipe, and never a path or a binary.

Stored pickles name `restore`, so it keeps its place and its arguments. tests/samples has pickles
of each format.
"""

import functools
import io
import os
import pickle
import threading
import types
import warnings
import weakref
from collections.abc import Mapping
from typing import Any

from .. import pipeline, reporting, session
from ..errors import JitError
from ..session import Load, Resolved
from ..snapshot import Snapshot, recipe_from_data, recipe_to_data
from . import python_objects

FORMAT = 2

_lock = threading.RLock()
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def restore(
    version: int, token: str, payload: bytes, needed: Mapping[str, Any]
) -> types.ModuleType:
    """`needed` has the modules of the cells that this one includes or imports."""
    by_token = session.current.by_token
    if load := by_token.get(token):
        return load.module
    if version > FORMAT:
        raise JitError(
            f"this pickle has format {version}, from a newer jitmagic; upgrade to open it"
        )
    cells = {name: module.__jit_load__ for name, module in needed.items()}
    with _lock:
        # After a restart, stored objects get the classes of the cell that has just run.
        ours = (load for load in reversed(list(by_token.values())) if load.process == os.getpid())
        alike = (
            x for x in ours if _payload(x) == payload and x.cell.imported.items() <= cells.items()
        )
        load = by_token.get(token) or next(alike, None) or _run(version, token, payload, cells)
        by_token[token] = load
    return load.module


def _run(version: int, token: str, payload: bytes, cells: Mapping[str, Load]) -> Load:
    data = pickle.loads(payload)
    if version == 1 and data["recipe"]["language"] == "cpp":
        data["recipe"]["options"]["unchecked"] = True  # as all cells were
    snapshot = Snapshot(recipe_from_data(data["recipe"]), data["files"])
    included = {name: cell for name, cell in cells.items() if name in snapshot.recipe.all_cells()}
    imported = {name: cell for name, cell in cells.items() if name not in included}
    with snapshot.unpacked() as recipe, session.importable(imported):
        cell = Resolved(recipe, included, imported, token, snapshot)
        load = pipeline.run(session.current, cell, reporting.new_reporter(recipe.options))
    enable(load)
    return load


def enable(load: Load) -> None:
    module: Any = load.module
    if load.exports.binder:
        module._jit_reduce = functools.partial(_reduce_module, load)
    elif not load.is_program:
        module.__class__ = _Module
        python_objects.enable(module)


class _Module(types.ModuleType):
    def __repr__(self) -> str:
        return f"<module {self.__name__!r} from a cell>"  # its file is long gone

    def __reduce__(self) -> Any:
        return _reduce_module(self.__jit_load__)


def _reduce_module(load: Load) -> Any:
    cells = {**load.cell.included, **load.cell.imported}
    needed = {name: cell.module for name, cell in cells.items() if not cell.is_program}
    if load.exports.state and load.process == os.getpid() and load not in _warned:
        _warned.add(load)
        warnings.warn(
            f"this cell keeps state in {', '.join(dict.fromkeys(load.exports.state))}, which "
            "starts over in each worker: a random generator would repeat its samples. Pass "
            "seeds and state as arguments.",
            stacklevel=2,
        )
    return restore, (FORMAT, load.cell.token, _payload(load), needed)


_warned: weakref.WeakSet[Load] = weakref.WeakSet()
_payloads: weakref.WeakKeyDictionary[Load, bytes] = weakref.WeakKeyDictionary()


def _payload(load: Load) -> bytes:
    if load not in _payloads:
        _payloads[load] = _as_bytes(load)
    return _payloads[load]


def _as_bytes(load: Load) -> bytes:
    """Plain data, as bytes that a worker who has seen them before need not read."""
    snapshot = load.snapshot.portable()
    data = {
        "recipe": recipe_to_data(snapshot.recipe),
        "files": dict(sorted(snapshot.files.items())),
    }
    pickler = pickle.Pickler(buffer := io.BytesIO(), protocol=4)
    pickler.fast = True  # with no memo, equal data gives equal bytes
    pickler.dump(data)
    return buffer.getvalue()
