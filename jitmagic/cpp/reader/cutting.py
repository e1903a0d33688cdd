"""Cuts the cell into pieces that other cells can take."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from clang.cindex import Cursor, CursorKind, StorageClass

from ...pieces import Checked, Piece, name_in
from .. import lexical
from . import clang, names, operators
from .cells import is_main
from .directives import Directive, directives, macros_at
from .editing import Editor
from .parses import Origin, Parse
from .references import referred
from .requests import Read
from .spans import FUNCTIONS, SETTINGS, Span, declared, key_of, spans
from .subscripts import Insertions

_TYPES = (*clang.CLASSES, *clang.CLASS_TEMPLATES, CursorKind.ENUM_DECL)
_TEMPLATES = (*clang.CLASS_TEMPLATES, CursorKind.FUNCTION_TEMPLATE)
_MEMBER_OF = (*clang.CLASSES, *clang.CLASS_TEMPLATES)


def private_keys(parse: Parse) -> set[str]:
    own = (cursor for cursor in parse.declarations() if parse.origin(cursor) == Origin.CELL)
    return {
        key_of(named)
        for cursor in own
        if cursor.canonical.storage_class == StorageClass.STATIC or "" in names.namespaces(cursor)
        for named in declared(cursor)
    }


class Cutter:
    """`stateful` has the keys of what has variables. `types` has the keys of the bound types in
    each piece, by the piece's."""

    def __init__(
        self,
        parse: Parse,
        request: Read,
        checks: Insertions,
        private: Collection[str],
        stateful: Collection[str],
        types: Mapping[str, Collection[str]],
    ) -> None:
        self._parse, self._request, self._checks = parse, request, checks
        self._private, self._stateful, self._types = private, stateful, types
        self._editor = Editor(parse)
        self._code = self._editor.code
        self._directives = list(directives(parse, self._code, request.given))
        self._spans = [s for s in spans(parse, self._code) if not is_main(s.cursors[0])]
        self._prototypes = [span for span in self._spans if not span.is_definition]
        self._defined_at = {k: s.start for s in self._spans if s.is_definition for k in s.keys}
        self._known: dict[str, dict[str, None]] = defaultdict(dict)
        self._classes: set[str] = set()
        self._settings = [(-1, key) for key in request.settings if key[0] != "#"]
        for top in parse.declarations():
            if parse.origin(top) in (Origin.CELL, Origin.INCLUDED_CELL) and not _is_member(top):
                for key, kind in ((key_of(cursor), cursor.kind) for cursor in declared(top)):
                    self._known[name_in(key)][key] = None
                    self._classes.update([key] * (kind in _TYPES))
        for key in (*self._defined_at, *(key for key in request.settings if key[0] == "#")):
            if key[0] == "#" or key.rstrip("'") in self._known.get(name_in(key), ()):
                self._known[name_in(key)][key] = None

    def pieces(self) -> Iterator[Piece]:
        for directive in self._directives:
            if directive.kind == "include":
                yield self._inclusion(directive)
        for span in self._spans:
            is_a_prototype = not span.is_definition and self._defined_at.keys() >= set(span.keys)
            if (span.keys and not is_a_prototype) or span.cursors[0].kind in SETTINGS:
                yield self._piece(span)
        own = [directive for directive in self._directives if directive.offset >= 0]
        macros = macros_at(own, len(self._code))
        for name, value in macros.items():
            words = _words(value, macros) - {name}
            inner = (
                f"#{word}"
                for word in words & macros.keys()
                if name not in _words(macros[word], macros)
            )
            yield Piece(
                "macro",
                (f"#{name}",),
                (name,),
                value,
                needs=(*sorted(inner), *self._by_name(words)),
            )

    def _inclusion(self, directive: Directive) -> Piece:
        text = f"#include {directive.text}"
        opening, closing = lexical.scoped_macros(
            macros_at(self._directives, directive.offset).items()
        )
        needs = tuple(key for _, key in self._settings if key.startswith("+#include"))
        self._settings.append((directive.offset, f"+{text}"))
        return Piece(
            "setting",
            (f"+{text}",),
            (),
            text,
            opening=opening,
            closing=closing,
            needs=needs,
            is_private=True,
        )

    def _piece(self, span: Span) -> Piece:
        written = [s for s in self._prototypes if s.keys == span.keys]
        earlier = [other for other in written if other.start < span.start]
        first = self._editor.line(span.start)
        body = self._text(span, first)
        prototype = "\n".join(self._text(s, self._editor.line(s.start)) for s in earlier)
        macros = macros_at(self._directives, span.end)
        macros |= {"assert": "(...) ((void)0)"} if "NDEBUG" in macros else {}
        words = _words(prototype + "\n" + body, macros)
        before, after = lexical.scoped_macros([pair for pair in macros.items() if pair[0] in words])
        packing, unpacking = self._packing(span)
        used = [key for s in (*earlier, span) for key in self._referred(s.start, s.end)]
        used += self._by_name(
            set().union(*(lexical.words(macros[n]) for n in words & macros.keys()))
        )
        used += [key for offset, key in self._settings if offset < span.start]
        used = [key for key in dict.fromkeys(used) if key not in span.keys]
        inserted = [edit for edit in self._checks.edits if span.start <= edit[0] <= span.end]
        findable = [c for top in span.cursors for c in declared(top) if _is_findable(c)]
        cursor, keys = span.cursors[0], tuple(span.keys)
        piece = Piece(
            "declaration",
            keys,
            tuple(dict.fromkeys(name_in(key_of(c)) for c in (*findable, *_friends(cursor)))),
            body,
            Checked(self._text(span, first, inserted) if inserted else "", self._checks.is_partial),
            f"{before}{packing}{self._namespaces_named(cursor)}{span.opening}{self._pragmas(span)}",
            f"{self._thread_private(span)}{span.closing}\n{unpacking}{after}",
            prototype or self._prototype(span),
            is_declared=bool(prototype),
            needs=tuple(key for key in used if self._defined_at.get(key, 0) <= span.start),
            mentions=tuple(key for key in used if self._defined_at.get(key, 0) > span.start),
            serves=self._served(span, bool(findable)),
            is_private=any(key.rstrip("'") in self._private for key in keys),
            is_definition=span.is_definition,
            is_template=cursor.kind in _TEMPLATES,
            is_polymorphic=cursor.kind in _MEMBER_OF and _has_virtuals(cursor),
            is_type=cursor.kind in _TYPES,
            has_state=any(key.rstrip("'") in self._stateful for key in keys),
            types=frozenset(type_ for key in keys for type_ in self._types.get(key, ())),
            lines=(first, self._editor.line(span.end)),
        )
        if findable or piece.serves:
            return piece
        # C++ finds it with no name, so whatever follows may need it.
        keys = keys or (f"+{span.opening}{' '.join(body.split())}",)
        self._settings.append((span.start, keys[0]))
        return replace(piece, kind="setting", keys=keys, is_private=not span.keys)

    def _text(self, span: Span, first: int, inserted: Iterable[tuple[int, str]] = ()) -> str:
        text = self._editor.edited(inserted, span.start, span.end)
        return re.sub(
            r"(?m)^#line (\d+)$", lambda n: f"#line {max(int(n[1]) - first, 0) + 1}", text
        )

    def _referred(self, start: int, end: int) -> Iterator[str]:
        return referred(self._parse, self._code, start, end, self._known)

    def _by_name(self, words: Iterable[str]) -> list[str]:
        return [key for word in sorted(words) for key in self._known.get(word, ())]

    def _served(self, span: Span, is_findable: bool) -> tuple[str, ...]:
        cursor = span.cursors[0]
        if _is_member(cursor):
            outermost = [scope for scope in clang.parents(cursor) if scope.kind in _MEMBER_OF][-1]
            return (key_of(outermost),)
        if cursor.kind in FUNCTIONS and not cursor.specialized_template:
            extents = [c.extent for c in cursor.get_children() if c.kind == CursorKind.PARM_DECL]
            offsets = [at.offset - self._parse.start for e in extents for at in (e.start, e.end)]
            used = self._referred(min(offsets), max(offsets)) if offsets else ()
            return tuple(dict.fromkeys(key for key in used if key in self._classes))
        head = self._code[span.start : span.end].partition("{")[0]
        used = (
            ()
            if is_findable or cursor.kind in SETTINGS
            else self._referred(span.start, span.start + len(head))
        )
        return tuple(dict.fromkeys(used))

    def _prototype(self, span: Span) -> str:
        """For a function of which a second declaration changes nothing."""
        cursor = span.cursors[0]
        body = next((c for c in cursor.get_children() if c.kind == CursorKind.COMPOUND_STMT), None)
        if cursor.kind != CursorKind.FUNCTION_DECL or body is None or len(span.cursors) > 1:
            return ""
        end = body.extent.start.offset - self._parse.start
        is_plain = self._code[end : end + 1] == "{" and not re.search(
            r"=|\b(auto|constexpr|consteval|try|template)\b", self._code[span.start : end]
        )
        return f"{self._parse.text[span.start : end].decode()};" if is_plain else ""

    def _packing(self, span: Span) -> tuple[str, str]:
        """Without the same `#pragma pack`, a class would have another layout."""
        listed = [d for d in self._directives if d.kind == "pragma" and d.offset < span.start]
        lines = [f"#pragma {d.text}\n" for d in listed if d.text.startswith("pack")]
        opening = "#pragma pack(push, jit_piece)\n" + "".join(lines)
        return (opening, "#pragma pack(pop, jit_piece)\n") if lines else ("", "")

    def _pragmas(self, span: Span) -> str:
        """Those that belong to the declaration that follows them."""
        found = re.search(
            r"(^[ \t]*#\s*pragma\s+omp\s+declare\s+simd.*\s*)+\Z",
            self._code[max(span.start - 500, 0) : span.start],
            re.MULTILINE,
        )
        return f"\n{found[0]}" if found else ""

    def _thread_private(self, span: Span) -> str:
        pragmas = (d.text for d in self._directives if d.kind == "pragma" and d.offset > span.start)
        listed = (lexical.words(text) for text in pragmas if "threadprivate" in text)
        own = set(map(name_in, span.keys)) & set().union(*listed)
        return "".join(f"#pragma omp threadprivate({name})\n" for name in sorted(own))

    def _namespaces_named(self, cursor: Cursor) -> str:
        """A cell may take `using namespace lib;` and nothing from lib."""
        is_naming = cursor.kind in (CursorKind.USING_DIRECTIVE, CursorKind.NAMESPACE_ALIAS)
        named = clang.descendants(cursor, CursorKind.NAMESPACE_REF)[-1:] if is_naming else ()
        targets = (
            name.referenced for name in named if name.referenced.kind == CursorKind.NAMESPACE
        )
        own = (t for t in targets if self._parse.origin(t) in (Origin.CELL, Origin.INCLUDED_CELL))
        return "".join(f"namespace {key_of(target)} {{}} " for target in own)


def _words(text: str, macros: Mapping[str, str]) -> set[str]:
    """With those of the macros among them."""
    found = lexical.words(text)
    while more := set().union(*(lexical.words(macros[n]) for n in found & macros.keys())) - found:
        found |= more
    return found


def _is_member(cursor: Cursor) -> bool:
    return bool(cursor.semantic_parent and cursor.semantic_parent.kind in _MEMBER_OF)


def _is_findable(cursor: Cursor) -> bool:
    is_plain = cursor.spelling.isidentifier() and not operators.symbol(cursor)
    return is_plain and not (_is_member(cursor) or cursor.specialized_template)


def _friends(cursor: Cursor) -> Iterator[Cursor]:
    for child in cursor.get_children() if cursor.kind in _MEMBER_OF else ():
        if child.kind == CursorKind.FRIEND_DECL:
            yield from (c for c in child.get_children() if c.is_definition() and _is_findable(c))


def _has_virtuals(class_: Cursor) -> bool:
    return any(member.is_virtual_method() for member in class_.get_children())
