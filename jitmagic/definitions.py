"""The newest definition of each thing in a notebook's C++ cells, and what a cell may take."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .cpp import lexical
from .pieces import Node, Piece, name_in
from .recipe import Recipe

_FOUND_BY_ARGUMENT = {"begin", "end", "swap", "get"}  # C++ and its library call these unasked


@dataclass(eq=False)
class Run:
    """One time that the user ran a cell. It lasts through any rebuilds."""

    recipe: Recipe  # as it was typed
    cell_id: str | None = None
    is_in_notebook: bool = False  # if not, it neither sees other cells nor is seen by them
    number: int = field(default_factory=itertools.count().__next__)
    pieces: tuple[Piece, ...] = ()
    included: tuple[Run, ...] = ()
    settings: tuple[str, ...] = ()
    state: Any = None  # the session's

    def replaces(self, other: Run) -> bool:
        """Whether that is an earlier run of the same cell."""
        mine, theirs = ((r.cell_id, r.recipe.options.name, r.recipe.source) for r in (self, other))
        is_same = any(a and a == b for a, b in zip(mine, theirs, strict=True))
        return is_same and other.number < self.number


@dataclass(frozen=True, eq=False)
class Definition:
    piece: Piece
    run: Run

    @property
    def identity(self) -> tuple[int, int]:
        return id(self.piece), self.run.number


@dataclass(frozen=True)
class Offer:
    """The pieces that a cell may need. See `Choose` in cpp/reader/requests.py."""

    definitions: tuple[Definition, ...] = ()
    nodes: tuple[Node, ...] = ()
    named: frozenset[int] = frozenset()
    optional: frozenset[int] = frozenset()
    retired: frozenset[str] = frozenset()


class Definitions:
    def __init__(self) -> None:
        self.newest: dict[str, Definition] = {}
        self._by_name: dict[str, list[Definition]] = {}

    def add(self, run: Run) -> None:
        pieces = [p for p in run.pieces if p.is_definition or not self.newest.keys() & set(p.keys)]
        keys = {key for piece in pieces for key in piece.keys}
        functions = {key.partition("(")[0] for key in keys if "(" in key}
        for key, old in list(self.newest.items()):
            plain = key.partition("(")[0]
            is_overload = plain != key and plain in functions and not run.replaces(old.run)
            is_namesake = key[0] != "+" and (plain in keys or plain in functions)
            # What came with a class was written for that version of it.
            is_orphan = not old.piece.names and any(
                served in keys and self._run_of(served) is old.run for served in old.piece.serves
            )
            if key not in keys and ((is_namesake and not is_overload) or is_orphan):
                del self.newest[key]
        self.newest |= {key: Definition(piece, run) for piece in pieces for key in piece.keys}
        self._by_name = defaultdict(list)
        for key, found in self.newest.items():
            for name in {name_in(key), *found.piece.names} & set(found.piece.names):
                self._by_name[name].append(found)

    def names_in(self, namespace: str) -> set[str]:
        """It is empty for the global one, and else ends with `::`."""
        names: set[str] = set()
        for key, found in self.newest.items():
            path = key.partition("(")[0].removeprefix("::")
            if path.startswith(namespace) and not found.piece.is_private:
                inner, is_deeper, _ = path.removeprefix(namespace).partition("::")
                names.update([inner] if is_deeper else found.piece.names)
        return {name for name in names if name.isidentifier()}

    def called(self, name: str) -> list[Definition]:
        return self._by_name.get(name, [])

    def _run_of(self, key: str) -> Run | None:
        return self.newest[key].run if key in self.newest else None

    def retired(self, run: Run) -> frozenset[str]:
        """The keys of its own for which it must now use another cell's definition, or none."""
        own = (p for p in run.pieces if p.kind == "declaration" and p.is_definition)
        keys = (key for piece in own if not piece.is_private for key in piece.keys)
        return frozenset(key for key in keys if self._run_of(key) is not run)

    def first_offer(self, run: Run, recipe: Recipe, with_settings: bool) -> Offer:
        """Macros and settings could change what a valid cell means, so they come only on demand."""
        code = lexical.code_only(recipe.source)
        defined = {*re.findall(r"#\s*define\s+(\w+)", code)}
        defined |= {macro.partition("=")[0] for macro in recipe.options.define}
        tested = lexical.words(" ".join(re.findall(r"#\s*(?:el)?if.*", code)))
        found = (d for w in lexical.words(code) - defined for d in self._by_name.get(w, ()))
        named: list[Definition] = []
        optional = [d for d in self.newest.values() if d.piece.kind == "setting"]
        for one in found:
            is_wanted = one.piece.kind != "macro" or one.piece.names[0] in tested
            (named if is_wanted else optional).append(one)
        named, optional = ([d for d in ds if not run.replaces(d.run)] for ds in (named, optional))
        return self._offer(run, named, optional * with_settings)

    def later_offer(self, run: Run) -> Offer:
        """For a rebuild: the newest of just what the cell used."""
        keys = [key for piece in run.pieces for key in (*piece.needs, *piece.mentions)]
        named = [found for key in (*keys, *run.settings) for found in self._meant(key, run)]
        return self._offer(run, [d for d in named if d.run is not run], [])

    def _meant(self, key: str, user: Run) -> list[Definition]:
        """What a piece of that run means by the key."""
        own = [Definition(piece, user) for piece in user.pieces if key in piece.keys][-1:]
        if own and (own[0].piece.is_private or own[0].piece.kind == "macro"):
            return own
        if key in self.newest:
            return [self.newest[key]]
        included = [Definition(p, r) for r in user.included for p in r.pieces if key in p.keys]
        return self._by_name.get(name_in(key)) or included

    def _offer(self, run: Run, named: list[Definition], optional: list[Definition]) -> Offer:
        headers = {
            key: f"{other.recipe.options.name}.h"
            for other in run.included
            for piece in other.pieces
            if piece.kind == "declaration"
            for key in piece.keys
        }
        named = [found for found in named if found.piece.keys[0] not in headers]
        found, servers = self._closure([*named, *optional], run)
        ordered = sorted(found.values(), key=lambda d: (d.piece.keys, d.piece.body, d.run.number))
        places = {definition.identity: number for number, definition in enumerate(ordered)}

        def numbers(listed: Iterable[Definition]) -> tuple[int, ...]:
            return tuple(sorted({places[d.identity] for d in listed if d.identity in places}))

        def node(one: Definition) -> Node:
            piece = one.piece
            serves = piece.serves if one.identity in servers else ()
            needs, mentions, served = (
                numbers(self._all_meant(keys, one.run))
                for keys in (piece.needs, piece.mentions, serves)
            )
            outdated = tuple(key for key in piece.keys if self._run_of(key) is not one.run)
            is_current = len(outdated) < len(piece.keys) or not one.run.is_in_notebook
            return Node(
                piece,
                needs,
                mentions,
                served,
                is_current,
                is_own=one.run is run and piece.kind == "declaration",
                header="" if one.run is run else headers.get(piece.keys[0], ""),
                outdated=outdated if one.run.is_in_notebook else (),
            )

        nodes = tuple(map(node, ordered))
        wanted, spare = frozenset(numbers(named)), frozenset(numbers(optional))
        return Offer(tuple(ordered), nodes, wanted, spare, self.retired(run))

    def _all_meant(self, keys: Iterable[str], user: Run) -> Iterator[Definition]:
        return (found for key in keys for found in self._meant(key, user))

    def _closure(
        self, pending: list[Definition], run: Run
    ) -> tuple[Mapping[object, Definition], set[object]]:
        """Also gives those that come with their classes."""
        found: dict[object, Definition] = {}
        servers: set[object] = set()
        called = set(_FOUND_BY_ARGUMENT)
        while pending:
            while pending:
                if (one := pending.pop()).identity not in found:
                    found[one.identity] = one
                    pending += self._all_meant((*one.piece.needs, *one.piece.mentions), one.run)
                    called |= lexical.words(one.piece.body) if one.piece.is_template else set()
            served = (d.piece for d in found.values() if d.piece.is_type or d.piece.is_template)
            keys = {key for piece in served for key in piece.keys}
            for one in self.newest.values() if keys else ():
                piece, is_visible = one.piece, not run.replaces(one.run)
                is_called = not piece.names or not called.isdisjoint(piece.names)
                if piece.serves and keys.issuperset(piece.serves) and is_called and is_visible:
                    pending += [one] * (one.identity not in servers)
                    servers.add(one.identity)
        return found, servers
