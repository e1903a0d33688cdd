"""Makes functions follow edits to what they use. Each is rebuilt at its next call."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from . import pipeline, reporting
from .cpp import lexical
from .definitions import Definition, Run
from .errors import CompileError, JitError
from .inclusion import INHERITED
from .interface import OVERRIDER, Interface, Name
from .pieces import Piece
from .runtime.statics import replace_virtuals
from .session import Load, Session, Versions, versions_of
from .sharing import pickles

_lock = threading.RLock()


def add(session: Session, run: Run, load: Load) -> None:
    """For a cell that the user has just run."""
    run.pieces, run.settings = load.product.built.pieces, load.recipe.context.settings
    run.state = Versions(load, load)
    if run.is_in_notebook and run.pieces:
        session.definitions.add(run)
    if load.exports.binder:
        _note(session, run, load)
        session.runs.add(run)
    if run.is_in_notebook or run.recipe.options.name:
        _mark_all(session)


def _note(session: Session, run: Run, load: Load) -> None:
    versions: Versions = run.state
    own = [piece for piece in run.pieces if run.is_in_notebook and not piece.is_private]
    pieces = [*(p for p in own if p.kind == "declaration"), *(d.piece for d in _taken(load))]
    versions.latest = load
    versions.seen = {key: session.definitions.newest.get(key) for p in pieces for key in p.keys}
    versions.included = {name: versions_of(x).latest for name, x in load.cell.included.items()}
    versions.alive.add(load)
    versions.vtables.append(load.exports.vtables)


def _taken(load: Load) -> tuple[Definition, ...]:
    return load.cell.taking.definitions if load.cell.taking else ()


def _pieces_in(run: Run) -> list[Piece]:
    return [*run.pieces, *(found.piece for found in _taken(run.state.latest))]


# What is outdated


def _changed_keys(session: Session, run: Run) -> list[str]:
    def differs(old: Definition | None, new: Definition | None) -> bool:
        if old is None or new is None or old.run is new.run:
            return (old is None) != (new is None)
        is_anew = old.piece.has_state or (old.piece.is_type and old.run is not run)
        return is_anew or new.piece != old.piece or _surroundings(old) != _surroundings(new)

    newest, seen = session.definitions.newest, run.state.seen
    return [key for key, old in seen.items() if differs(old, newest.get(key))]


def _surroundings(found: Definition) -> object:
    """The local files and the libraries that come with it."""
    snapshot = found.run.state.first.snapshot
    return snapshot.files, [getattr(snapshot.recipe.options, name) for name in INHERITED]


def _changed_cells(session: Session, run: Run) -> list[str]:
    named = {name: versions_of(session.named[name]) for name in run.state.included}
    return [n for n, v in named.items() if v.update or v.latest is not run.state.included[n]]


def _reaching(run: Run, keys: Iterable[str]) -> list[Piece]:
    """The pieces in its binary that have one of these keys, or use one at any depth."""

    def plain(*listed: Iterable[str]) -> set[str]:
        """Without their parameters, which an edit may have changed."""
        return {key.partition("(")[0] for keys in listed for key in keys}

    pending, outdated, found = _pieces_in(run), plain(keys), []
    while more := [p for p in pending if outdated & plain(p.keys, p.needs, p.mentions)]:
        found += more
        pending = [piece for piece in pending if not any(piece is other for other in more)]
        outdated |= plain(
            *(piece.keys if piece.names else piece.keys + piece.serves for piece in more)
        )
    return found


def _is_in_use(session: Session, run: Run) -> bool:
    """A run that was wholly replaced keeps its old behaviour."""
    newest = session.definitions.newest
    keys = [key for piece in run.pieces if piece.kind == "declaration" for key in piece.keys]
    is_newest = any(key in newest and newest[key].run is run for key in keys)
    return is_newest or not (run.is_in_notebook and keys)


def _runs_in_use(session: Session) -> list[Run]:
    return sorted((r for r in session.runs if _is_in_use(session, r)), key=lambda run: run.number)


def _with_outdated_virtuals(session: Session) -> list[Run]:
    changed = ((run, _changed_keys(session, run)) for run in _runs_in_use(session))
    return [r for r, keys in changed if keys and any(p.is_polymorphic for p in _reaching(r, keys))]


def _mark_all(session: Session) -> None:
    # A virtual call can reach the code of any binary that has made an object.
    reaches_any = bool(_with_outdated_virtuals(session))
    for run in _runs_in_use(session):
        keys = _changed_keys(session, run)
        if reaches_any:
            keys += [piece.keys[0] for piece in _pieces_in(run) if piece.is_polymorphic]
        if _changed_cells(session, run):
            _mark(session, run, None)
        elif keys:
            retired = session.definitions.retired(run)
            pieces = (
                p for p in _reaching(run, keys) if not (p in run.pieces and retired >= set(p.keys))
            )
            if names := {name for piece in pieces for name in piece.names}:
                _mark(session, run, names)


def _mark(session: Session, run: Run, names: set[str] | None) -> None:
    update = run.state.update = functools.partial(_update, session, run)
    for load in run.state.alive:
        for name, function, find in _functions(load):
            words = lexical.words(name.owner or name.path.rpartition(".")[2])
            if names is None or not names.isdisjoint(words | {word.rstrip("_") for word in words}):
                function._jit_outdate(lambda find=find: find(update()))
        load.exports.instances.successor = lambda: update().exports.instances


def _functions(load: Load) -> Iterator[tuple[Name, Any, Callable[[Load], Any]]]:
    """Each with a way to find it in a later load."""
    for (name, kind), function in load.binder.functions.items():
        if kind not in ("get", "get item", "set") and not name.owner.startswith(OVERRIDER):
            yield name, function, functools.partial(_counterpart, load, name, kind)
    for name, function, again in load.exports.instances.requests if load.exports.instances else ():
        yield name, function, lambda later, again=again: again(later.exports.instances)  # type: ignore[misc]


def _counterpart(load: Load, name: Name, kind: str, later: Load) -> Any:
    owners = (x.module._jit_find_class(name.owner) for x in (load, later) if name.owner)
    is_alike = len({owner._jit_layout for owner in owners}) < 2
    if not (is_alike and (name, kind) in later.binder.functions):
        raise JitError(
            f"{load.binder.path(name)} no longer fits what it uses, which has changed. Run "
            f"{_title(load)} again."
        )
    return later.binder.functions[name, kind]


# Rebuilding


def _update(session: Session, run: Run) -> Load:
    with _lock:
        for other in _with_outdated_virtuals(session):
            with contextlib.suppress(*[JitError] * (other is not run)):  # its own call will say
                _rebuild(session, other)
        if _is_in_use(session, run):
            _rebuild(session, run)
        run.state.update = None
        latest: Load = run.state.latest
        return latest


def _rebuild(session: Session, run: Run) -> None:
    versions: Versions = run.state
    keys, earlier = _changed_keys(session, run), versions.latest
    changed = [*(key.partition("(")[0].lstrip("#+") for key in keys), *_changed_cells(session, run)]
    if not changed:
        return
    reason = ", ".join(dict.fromkeys(changed))
    options = replace(run.recipe.options, force=False, annotate=False)
    reporter = reporting.new_reporter(options)
    try:
        for static in _interface(earlier).statics:
            if not (static.is_shared or static.header):
                raise JitError(f"its variable {static.name} would lose its value")
        cell = session.resolve(run)
        kept = replace(cell.recipe.options, force=False, annotate=False)
        load = pipeline.run(
            session, replace(cell, recipe=replace(cell.recipe, options=kept)), reporter
        )
    except JitError as error:
        message = f"{reason} changed, and what uses it cannot follow. Run {_title(earlier)} again."
        diagnostics = error.diagnostics if isinstance(error, CompileError) else ()
        raise CompileError(f"{message}\n\n{error}", diagnostics) from None
    pickles.enable(load)
    if load.product.entry.outputs != earlier.product.entry.outputs:
        reporter.summary(f"Rebuilt {_title(load)}, since {reason} changed")
    old, new = (dict(_interface(one).polymorphic) for one in (earlier, load))
    if any(new.get(key, layout) != layout for key, layout in old.items()):
        versions.vtables.clear()  # those objects have other fields than the new code expects
    for tables in versions.vtables:
        replace_virtuals(tables, load.exports.vtables)
    _note(session, run, load)


def _interface(load: Load) -> Interface:
    assert load.product.built.plan
    return load.product.built.plan.interface


def _title(load: Load) -> str:
    if name := load.recipe.options.name:
        return f"the cell {name}"
    names = list(versions_of(load).first.exports.names)
    return f"the cell of {', '.join(names[:3])}{', ...' * (len(names) > 3)}"
