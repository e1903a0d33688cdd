"""The names that may stand at a place in a cell, which need not be valid."""

import bisect
import re
from dataclasses import replace

from clang import cindex

from .parses import Parse
from .requests import Candidate, Complete

_KINDS = {
    "FUNCTION|METHOD|CONSTRUCTOR": "function", "CLASS|STRUCT|UNION|TYPE|ENUM_DECL": "class",
    "NAMESPACE": "module", "MACRO": "macro", "NOT_IMPLEMENTED": "keyword", "": "instance",
}  # fmt: skip
_MOST_DESCRIBED = 200


def candidates(request: Complete) -> list[Candidate]:
    arguments = (*request.source.arguments, "-fparse-all-comments")
    answer = Parse(replace(request.source, arguments=arguments)).complete(
        request.line, request.column
    )
    if answer is None:
        return []
    results, word = answer.results, request.word
    # There are thousands, and each costs several calls to read.
    cindex.conf.lib.clang_sortCodeCompletionResults(results.results, len(results))
    lowest = _order(word) if request.exact else word.lower()
    highest = lowest if request.exact else f"{lowest}\uffff"
    places = range(len(results))
    first, last = (
        find(places, bound, key=lambda n: _order(_name(results[n])))
        for find, bound in ((bisect.bisect_left, lowest), (bisect.bisect_right, highest))
    )
    found = [
        (name, result)
        for name, result in ((_name(results[n]), results[n]) for n in places[first:last])
        if (name == word if request.exact else _is_offered(name, word))
        and str(result.string.availability) in ("Available", "Deprecated")
    ]
    if len(found) > _MOST_DESCRIBED:
        return [
            Candidate(name, _kind(result), rank=result.string.priority) for name, result in found
        ]
    return [
        Candidate(name, _kind(r), _signature(r.string), r.string.briefComment, r.string.priority)
        for name, r in found
    ]


def _order(name: str) -> str:
    """Clang puts last those with no name, which are the overloads of the call at that place."""
    return name.lower() or "\U0010ffff"


def _is_offered(name: str, word: str) -> bool:
    is_internal = name.startswith(("_", "jit_", "JIT_", "jitmagic_", "operator", "~"))
    return bool(name) and name.startswith(word) and not (is_internal and word[:1] != "_")


def _name(result: cindex.CodeCompletionResult) -> str:
    return next((chunk.spelling for chunk in result.string if chunk.isKindTypedText()), "")


def _kind(result: cindex.CodeCompletionResult) -> str:
    return next(kind for words, kind in _KINDS.items() if re.search(words, result.kind.name))


def _signature(string: cindex.CompletionString) -> str:
    parts = (
        _signature(chunk.string)
        if chunk.isKindOptional()
        else chunk.spelling + " " * chunk.isKindResultType()
        for chunk in string
    )
    return re.sub(
        r"\b__(?=[a-z]\w*[,)])|\b_(?=[A-Z])", "", "".join(parts)
    )  # a library's reserved names
