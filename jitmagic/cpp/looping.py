"""Writes the loop that applies a function of numbers to arrays, and lists a template's loops."""

import functools
from collections.abc import Callable, Iterator

from ..interface import Template
from ..runtime.binding import elementwise
from ..runtime.binding.elementwise import Signature
from .values import DTYPES

LOOP = "::jit_loop"


def loop_text(
    function: str, given: tuple[str, ...], parameters: tuple[str, ...], result: str
) -> str:
    """`given` and `result` are dtypes."""
    types = [DTYPES[dtype] for dtype in given]
    declared = ", ".join(f"{cpp} jit_{n}" for n, cpp in enumerate(types))
    arguments = ", ".join(
        f"::jit::glue::narrowed<{cpp}>(jit_{n})"
        if dtype == "i8"
        else f"static_cast<{cpp}>(jit_{n})"
        for n, (dtype, cpp) in enumerate(zip(given, parameters, strict=True))
    )
    headers = ["complex"] * any(dtype[0] == "c" for dtype in (*given, result)) + [
        "jit/glue/loops.h"
    ]
    return "".join(f"\n#include <{header}>" for header in headers) + (
        f'\n#line 1 "<glue>"\n'
        f"void {LOOP[2:]}(void* jit_data, void* jit_steps, void* jit_count) {{ "
        f"::jit::glue::each<{', '.join([DTYPES[result], *types])}>("
        f"[]({declared}) {{ return {function}({arguments}); }}, "
        "jit_data, jit_steps, jit_count); }\n"
    )


def counts(template: Template) -> set[int]:
    """With how many arguments it could be a function of numbers."""
    return {count for count, _ in _patterns(template)}


def _patterns(template: Template) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """With the dtype and the type of each parameter. Both are empty for one that is deduced."""
    for _, listed in template.overloads if template.role == "function" else ():
        types = [parameter.type for parameter in listed]
        is_plain = (
            elementwise.is_number(t) or (t.value.form == "parameter" and not t.writes)
            for t in types
        )
        if all(is_plain) and not any(parameter.is_pack for parameter in listed):
            required = max(sum(not parameter.default for parameter in listed), 1)
            for count in range(required, len(listed) + 1):
                yield count, [(t.value.dtype, t.value.cpp) for t in types[:count]]


def signatures(
    template: Template,
    callee: str,
    count: int,
    dtypes_of: Callable[[tuple[str, ...]], list[str]],
    make_loop: elementwise.MakeLoop,
) -> Iterator[Signature]:
    """One for each dtype, which all that is deduced then has."""
    candidates = [
        tuple(zip(*(pair if pair[0] else deduced for pair in pairs), strict=True))
        for own, pairs in _patterns(template)
        if own == count
        for deduced in DTYPES.items()
    ]
    calls = (
        ", ".join(f"::jit::glue::passed<{cpp}&&>(nullptr)" for cpp in spelled)
        for _, spelled in candidates
    )
    results = dtypes_of(tuple(f"decltype({callee}({listed}))" for listed in calls))
    for (dtypes, spelled), result in zip(candidates, results, strict=True):
        if result:
            yield from elementwise.compiled(
                functools.partial(make_loop, callee), dtypes, spelled, result
            )
