"""Pickles carry a cell's recipe, and never a path or a binary.

Stored pickles name `restore`, `find`, `find_in_instance`, `import_name` and `rebuild` in this
module, so those keep their place and their arguments. tests/samples has a pickle of each format.
"""

from __future__ import annotations

import copyreg
import functools
import io
import operator
import os
import pickle
import threading
import types
import warnings
from collections.abc import Mapping
from typing import Any

from ..builder import events
from ..errors import JitError
from ..runtime.binding.classes import Class, EnumClass
from . import loads, names, python_objects
from .loads import Load
from .snapshot import Snapshot, recipe_from_data, recipe_to_data

FORMAT = 1

_lock = threading.RLock()
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def restore(
    version: int, token: str, payload: bytes, needed: Mapping[str, Any]
) -> types.ModuleType:
    """`needed` has the modules of the cells that this one includes or imports."""
    if load := loads.by_token.get(token):
        return load.module
    if version != FORMAT:
        raise JitError(
            f"this pickle has format {version}, from a newer jitmagic; upgrade to open it"
        )
    from . import running

    cells = {name: module.__jit_load__ for name, module in needed.items()}
    with _lock:
        # After a restart, stored objects get the classes of the cell that has just run.
        ours = (load for load in reversed(loads.by_token.values()) if load.process == os.getpid())
        alike = (x for x in ours if _payload(x) == payload and x.imported.items() <= cells.items())
        load = loads.by_token.get(token) or next(alike, None)
        if load is None:
            data = pickle.loads(payload)
            snapshot = Snapshot(recipe_from_data(data["recipe"]), data["files"])
            included = {n: cell for n, cell in cells.items() if n in snapshot.recipe.all_cells()}
            imported = {n: cell for n, cell in cells.items() if n not in included}
            load = Load(snapshot.recipe, included, token, process=None, imported=imported)
            load.snapshot = snapshot
            with snapshot.unpacked() as recipe, names.importable(imported):
                running.start(load, recipe, events.new_reporter(recipe.options))
        loads.by_token[token] = load
    return load.module


def find(module: Any, path: str) -> Any:
    binder = module.__jit_load__.exports.binder
    return binder.objects[path] if binder else operator.attrgetter(path)(module)


def find_in_instance(template: Any, arguments: tuple[Any, ...], path: str) -> Any:
    made = template[arguments]
    return made._jit_binder.objects[path] if hasattr(made, "_jit_binder") else made


def import_name(module: Any) -> str:
    return str(module.__jit_load__.import_name)


def rebuild(make: Any, arguments: tuple[Any, ...]) -> Any:
    """copy.copy passes references on as they are."""
    make, *rest = (
        item.made if isinstance(item, python_objects.Reference) else item
        for item in (make, *arguments)
    )
    return make(*rest)


def reduce_in_instance(template: Any, arguments: tuple[Any, ...], path: str) -> Any:
    return find_in_instance, (template, arguments, path)


def enable(load: Load) -> None:
    module: Any = load.module
    vars(module)["__jit_load__"] = load
    if binder := load.exports.binder:
        module._jit_reduce = functools.partial(_reduce_module, load)
        binder.reduce = lambda path: (find, (module, path))
        for metaclass in (Class, EnumClass):
            copyreg.pickle(metaclass, _reduce_class)
    elif not load.is_program:
        module.__class__ = _Module
        python_objects.enable(module)


class _Module(types.ModuleType):
    def __repr__(self) -> str:
        return f"<module {self.__name__!r} from a cell>"  # its file is long gone

    def __reduce__(self) -> Any:
        return _reduce_module(self.__jit_load__)


def _reduce_module(load: Load) -> Any:
    cells = {**load.included, **load.imported}
    needed = {name: cell.module for name, cell in cells.items() if not cell.is_program}
    if load.exports.state and load.process == os.getpid() and load not in _warned:
        _warned.add(load)
        warnings.warn(
            f"this cell keeps state in {', '.join(dict.fromkeys(load.exports.state))}, which "
            "starts over in each worker: a random generator would repeat its samples. Pass "
            "seeds and state as arguments.",
            stacklevel=2,
        )
    return restore, (FORMAT, load.token, _payload(load), needed)


_warned: set[Load] = set()


@functools.cache
def _payload(load: Load) -> bytes:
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


def _reduce_class(made: Any) -> Any:
    return (
        made._jit_binder.reduce(made.__qualname__)
        if "_jit_path" in vars(made)
        else made.__qualname__
    )
