"""Reads one element of a container field without copying the rest.

The field itself must stay a real list or dict, which no lazy object can stand in for. So this
serves only where the caller's next step is to index it, and nobody can see the difference.
"""

import dis
import functools
import itertools
from types import CodeType, FrameType
from typing import Any

from .copies import freeze

_LOOK_AHEAD = 40


class Elements:
    def __init__(self, item: Any, whole: Any, owner: tuple[Any, ...]) -> None:
        self._item, self._whole, self._owner = item, whole, owner

    def __getitem__(self, key: Any) -> Any:
        try:
            return freeze(self._item(*self._owner, key))
        except TypeError, LookupError, OverflowError:  # a slice, or an error for Python to word
            pass
        return self._whole(*self._owner)[key]


def is_indexed_at_once(caller: FrameType, name: str) -> bool:
    return _is_indexed(caller.f_code, caller.f_lasti, name)


@functools.lru_cache(maxsize=1024)
def _is_indexed(code: CodeType, offset: int, name: str) -> bool:
    rest = (step for step in dis.get_instructions(code) if step.offset >= offset)
    first = next(rest)
    if (first.opname, first.argval) != ("LOAD_ATTR", name) or (first.arg or 0) & 1:
        return False
    above = 0  # how many values are on top of it
    for step in itertools.islice(rest, _LOOK_AHEAD):
        if (step.opname, step.argrepr, above) == ("BINARY_OP", "[]", 1):
            return True
        is_push = step.opname.startswith("LOAD_") and step.opname not in (
            "LOAD_ATTR",
            "LOAD_SPECIAL",
        )
        is_step = step.opname.startswith(("LOAD_ATTR", "BINARY_OP", "UNARY_", "CALL", "PUSH_NULL"))
        if not (is_push or (is_step and above)):
            return False
        above += dis.stack_effect(step.opcode, step.arg)
        if above < 1:
            return False
    return False
