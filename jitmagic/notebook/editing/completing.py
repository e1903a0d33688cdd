"""Tab and Shift+Tab."""

import contextlib
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from IPython.core.completer import Completion

from ...errors import JitError
from ...options import specs_for
from .unfinished import Text, Unfinished, with_other_cells
lazy from ...builder.build import Workspace
lazy from ...cpp import lexical, reading
lazy from ...cpp.reader.requests import Candidate
lazy from ...cpp.setup import units_for
lazy from ...project import Project
lazy from ...session import current

_HEADER = re.compile(r'\s*#\s*include\s*([<"])[^>"]*?([^>"/]*)')
_QUALIFIED = re.compile(r"(\.|->|::)\s*\Z")


def completing(usual: Callable[..., Any], unfinished: Unfinished) -> Callable[..., Any]:
    def completions(whole: str, offset: int) -> Iterable[Completion]:
        text = Text.of(whole)
        start, found = _completions(unfinished, text, offset) if text else (offset, None)
        if found is None:
            return list(usual(whole, offset))
        return [
            Completion(start, offset, c.name, type=c.kind, signature=c.signature) for c in found
        ]

    return completions


def inspecting(usual: Callable[..., Any], unfinished: Unfinished) -> Callable[..., Any]:
    def do_inspect(whole: str, offset: int, *args: Any, **keywords: Any) -> Any:
        text = Text.of(whole)
        if not (text and text.language == "cpp" and offset >= text.body_start):
            return usual(whole, offset, *args, **keywords)
        found = (_help(unfinished, text, *span) for span in _names_in_question(text, offset))
        shown = next(filter(None, found), "")
        data = {"text/plain": shown} if shown else {}
        return {"status": "ok", "found": bool(shown), "data": data, "metadata": {}}

    return do_inspect


def _completions(
    unfinished: Unfinished, text: Text, offset: int
) -> tuple[int, Sequence[Candidate] | None]:
    """Where the word starts, and what it may become. None leaves it to IPython."""
    before = text.whole[:offset]
    line = before.rpartition("\n")[2]
    if before.count("\n") < text.first_line - 1 or "\n" not in text.whole.lstrip():
        word = line.rpartition(" ")[2]
        flags = ((f, spec) for spec in specs_for(text.language).values() for f in spec.flags)
        options = [Candidate(f, "option", spec.help) for f, spec in flags if f.startswith(word)]
        return offset - len(word), options if word.startswith("-") else None
    if text.language != "cpp":
        return offset, None
    header = _HEADER.fullmatch(line)
    word = header[2] if header else re.split(r"\W", line)[-1]
    start = offset - len(word)
    if not header and _is_in_prose(text, start):
        return start, ()
    found = {c.name: c for c in reversed(_candidates(unfinished, text, start, word, exact=False))}
    if header:
        others = [Candidate(f'{name}.h"', "cell") for name in current.named if header[1] == '"']
    else:  # Clang is given only what the cell already uses
        path = re.split(r"[^\w:.>]|(?<!-)>|(?<!:):(?!:)", line.removesuffix(word))[-1]
        names = current.definitions.names_in(path.removeprefix("::"))
        others = [Candidate(name, "cell") for name in names]
    found = {c.name: c for c in others if c.name.startswith(word)} | found
    return start, sorted(found.values(), key=lambda c: (c.rank, c.name))


def _is_in_prose(text: Text, offset: int) -> bool:
    """In a comment or a string, which may not be closed yet."""
    marked = f'{text.whole[text.body_start : offset]}\0"*/'
    return "\0" not in lexical.code_only(marked)


def _names_in_question(text: Text, offset: int) -> list[tuple[int, int]]:
    """The name at the cursor, and then the function in whose parentheses the cursor is."""
    words = [word.span() for word in re.finditer(r"[^\W\d]\w*", text.whole)]
    spans = [(start, end) for start, end in words if start <= offset <= end]
    opened: list[int] = []
    # One character for each of the text's, and any open comment or string closed.
    plain = text.whole[:offset].encode("ascii", "replace").decode()
    for found in re.finditer("[()]", lexical.blanked(f'{plain}"*/')):
        opened = [*opened, found.start()] if found[0] == "(" else opened[:-1]
    for bracket in opened[-1:]:
        callee = re.sub(r"(<[^()]*>)?\s*\Z", "", text.whole[:bracket])
        spans += [(start, end) for start, end in words if end == len(callee)]
        spans.append((bracket + 1, bracket + 1))  # Clang lists a variable's constructors there
    return spans


def _help(unfinished: Unfinished, text: Text, start: int, end: int) -> str:
    found = _candidates(unfinished, text, start, text.whole[start:end], exact=True)
    parts = (f"{c.signature}\n    {c.comment}".rstrip() for c in found if c.kind != "keyword")
    signatures = "\n".join(dict.fromkeys(parts))
    is_plain = signatures and not _QUALIFIED.search(text.whole[:start])
    if is_plain and not any(c.comment for c in found):
        return f"{signatures}\n{_earlier_comment(text.whole[start:end])}".rstrip()
    return signatures


def _earlier_comment(name: str) -> str:
    """A definition is taken from its cell without the comment above it."""
    modules = (d.run.state.latest.module for d in current.definitions.called(name))
    bound = (vars(module).get(name) for module in modules)
    details = [value._jit_details for value in bound if hasattr(value, "_jit_details")]
    comments = dict.fromkeys(o.doc for found in details for o in found.overloads if o.doc)
    return textwrap.indent("\n".join(comments), "    ")


def _candidates(
    unfinished: Unfinished, text: Text, start: int, word: str, exact: bool
) -> Sequence[Candidate]:
    before = text.whole[text.body_start : start]
    line = text.first_line + before.count("\n")
    column = len(before.rpartition("\n")[2].encode(errors="replace")) + 1
    for with_line in True, False:  # the magic's line may be half written too
        with contextlib.suppress(JitError):
            recipe = unfinished.recipe(text, with_line)
            with unfinished.new_build(recipe) as build, build.cache.scratch() as path:
                project = Project.of(build, with_other_cells(build, recipe), "c++")
                space = Workspace(build, path)
                return reading.candidates(
                    units_for(project, space), space, line, column, word, exact
                )
    return ()
