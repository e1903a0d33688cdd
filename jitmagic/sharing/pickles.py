"""Pickles carry a cell's recipe, and never a path or a binary.

Stored pickles name `restore`, so it keeps its place and its arguments. tests/samples has pickles
of each format.
"""

import io
import os
import pickle
import threading
import types
import warnings
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .. import pipeline, reporting, session
from ..errors import JitError
from ..session import Load, Resolved
from ..snapshot import Snapshot, recipe_from_data, recipe_to_data
from . import python_objects

FORMAT = 2
_FIRST, _AS_IT_WAS = "<first>", "_as_it_was"

_lock = threading.RLock()
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def restore(
    version: int, token: str, payload: bytes, needed: Mapping[str, Any]
) -> types.ModuleType:
    """`needed` has the modules of the cells that this one includes, imports or takes from."""
    if load := _unchanged(token):
        return load.module
    if version > FORMAT:
        raise JitError(
            f"this pickle has format {version}, from a newer jitmagic; upgrade to open it"
        )
    cells = {name: module.__jit_load__ for name, module in needed.items()}
    with _lock:
        # After a restart, stored objects get the classes of the cell that has just run.
        by_token = session.current.by_token
        ours = (load for load in reversed(list(by_token.values())) if load.process == os.getpid())
        alike = (
            x
            for x in filter(_is_unchanged, ours)
            if _payload(x) == payload and x.cell.imported.items() <= cells.items()
        )
        load = _unchanged(token) or next(alike, None)
        token += _AS_IT_WAS * (token in by_token and load is None)
        load = load or _run(version, token, payload, cells)
        by_token.setdefault(token, load)
    return load.module


def _unchanged(token: str) -> Load | None:
    loads = map(session.current.by_token.get, (token, token + _AS_IT_WAS))
    return next((load for load in loads if load and _is_unchanged(load)), None)


def _is_unchanged(load: Load) -> bool:
    """Whether its functions still run the code that it was built from."""
    versions = session.versions_of(load)
    return versions.latest is load and not versions.update


def _run(version: int, token: str, payload: bytes, cells: Mapping[str, Load]) -> Load:
    data = pickle.loads(payload)
    if version == 1 and data["recipe"]["language"] == "cpp":
        data["recipe"]["options"]["unchecked"] = True  # as all cells were
    snapshot = Snapshot(recipe_from_data(data["recipe"]), data["files"])
    included = {name: cell for name, cell in cells.items() if name in snapshot.recipe.all_cells()}
    origins = {name: cell for name, cell in cells.items() if name.endswith(".h")}
    imported = {n: cell for n, cell in cells.items() if n.isidentifier() and n not in included}
    with snapshot.unpacked() as recipe, session.importable(imported):
        cell = Resolved(recipe, included, imported, token, snapshot, origins, cells.get(_FIRST))
        load = pipeline.run(session.current, cell, reporting.new_reporter(recipe.options))
    enable(load)
    return load


def enable(load: Load) -> None:
    module: Any = load.module
    if load.exports.binder:
        module._jit_reduce = lambda: _reduce_module(session.newest(load))
    elif not load.is_program:
        module.__class__ = _Module
        python_objects.enable(module)


class _Module(types.ModuleType):
    def __repr__(self) -> str:
        return f"<module {self.__name__!r} from a cell>"  # its file is long gone

    def __reduce__(self) -> Any:
        return _reduce_module(self.__jit_load__)


def _reduce_module(load: Load) -> Any:
    if load.exports.state and load.process == os.getpid() and load not in _warned:
        _warned.add(load)
        warnings.warn(
            f"this cell keeps state in {', '.join(dict.fromkeys(load.exports.state))}, which "
            "starts over in each worker: a random generator would repeat its samples. Pass "
            "seeds and state as arguments.",
            stacklevel=2,
        )
    return _AsItWas(load).__reduce__()


@dataclass(frozen=True)
class _AsItWas:
    """Stands for a module in a pickle. The module itself would give its newest version."""

    load: Load

    def __reduce__(self) -> Any:
        cell = self.load.cell
        cells = {**cell.included, **cell.imported, **cell.origins}
        cells |= {_FIRST: cell.first} if cell.first else {}
        stand_ins = {load: _AsItWas(load) for load in cells.values()}
        needed = {name: stand_ins[load] for name, load in cells.items() if not load.is_program}
        return restore, (FORMAT, cell.token, _payload(self.load), needed)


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
