"""The source that `f??` shows."""

import inspect
import re
import sys
import tokenize
from typing import Any


def source_of(value: Any) -> str | None:
    value = getattr(value, "__func__", value)
    home = getattr(value, "__globals__", None) or getattr(
        sys.modules.get(str(getattr(value, "__module__", ""))), "__dict__", {}
    )
    load = home.get("__jit_load__")
    if load is None:
        return None
    source: str = load.recipe.source
    if load.recipe.language == "cpp":
        return source
    lines = load.recipe.numbered_source.splitlines(keepends=True)
    name = re.escape(getattr(value, "__name__", type(value).__name__))
    start = getattr(getattr(value, "__code__", None), "co_firstlineno", 1) - 1
    opening = re.compile(rf"\s*(c?p?def|async def|class)\b.*\b{name}\s*[(:]")
    first = next((i for i in range(start, len(lines)) if opening.match(lines[i])), None)
    if first is None:
        return source
    try:  # getblock knows only Python's own keywords
        indent = lines[first][: -len(lines[first].lstrip())]
        length = len(
            inspect.getblock([f"{indent}def {lines[first].lstrip()}", *lines[first + 1 :]])
        )
    except tokenize.TokenError, SyntaxError:
        return source
    while first and lines[first - 1].lstrip().startswith("@"):
        first, length = first - 1, length + 1
    return "".join(lines[first : first + length])
