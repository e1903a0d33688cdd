"""Fields, globals and static members. Each reads and writes the C++ variable itself."""

import sys
from typing import Any

from ...interface import Type
from .. import binding
from .arrays import as_array
from .descriptions import Level
from .elements import Elements, is_indexed_at_once
from .memory import borrowing


class _Access:
    """`owner` is an object for a field, and nothing for the rest."""

    def __init__(self, path: str, type_: Type, get: Any, set_: Any, item: Any) -> None:
        self.path, self.type, self.whole = path, type_, get
        self._is_text = type_.form == "builtin array" and type_.parts[0].form == "char"
        self._is_text &= len(type_.extents) == 1
        self.get = self._text if self._is_text else get
        self._item = item
        self._assign = set_ or self._fill
        is_referred_to = type_.form in ("class", "builtin array") and not type_.const
        self.set = self._replace if is_referred_to else self._assign

    def read(self, *owner: Any, depth: int = 1) -> Any:
        """In `obj.items[i]`, the container is not copied."""
        if self._item and is_indexed_at_once(sys._getframe(depth), self.path.rpartition(".")[2]):
            return Elements(self._item, self.get, owner)
        return self.get(*owner)

    def _replace(self, *owner_and_value: Any) -> None:
        """Earlier references keep the old value, as they would with a field of Python's."""
        *owner, value = owner_and_value
        old = self.whole(*owner)
        if self.type.form == "class":
            start, size, contents = old._jit_value, old._jit_kind.size, old._jit_memory.contents
            is_the_same = value is old
        else:
            start, size, contents = old.ctypes.data, old.nbytes, frozenset()
            is_the_same = binding.native.extent(value)[:2] == (start, size)
        del old
        earlier = [] if is_the_same else borrowing.references_within(start, size, contents)
        if earlier:
            old = self.whole(*owner)
            copy = borrowing.duplicate(old) if self.type.form == "class" else old.copy()
        self._assign(*owner, value)
        if earlier:
            borrowing.give_spares(earlier, start, copy, at_once=True)

    def _text(self, *owner: Any) -> str:
        return str(
            self.whole(*owner).tobytes().partition(b"\0")[0].decode(errors="surrogateescape")
        )

    def _fill(self, *owner_and_value: Any) -> None:
        """C++ cannot assign a built-in array, so it is filled. Anything else here is read-only."""
        *owner, value = owner_and_value
        array = self.whole(*owner) if self.type.form == "builtin array" else None
        if array is None or not array.flags.writeable:
            raise AttributeError(f"{self.path} is read-only")
        if self._is_text and isinstance(value, str | bytes):
            data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
            if len(data) >= array.size:
                raise ValueError(f"{self.path} holds {array.size - 1} bytes, not {len(data)}")
            value = memoryview(data.ljust(array.size, b"\0")).cast(array.dtype.char)
        given = as_array(value, array.dtype, array.ndim, False, "C", Level.ANY)
        if given.shape != array.shape:
            raise ValueError(f"{self.path} has shape {array.shape}, not {given.shape}")
        array[...] = given


class Field(property):
    def __init__(self, path: str, type_: Type, get: Any, set_: Any, item: Any) -> None:
        access = _Access(path, type_, get, set_, item)
        super().__init__(access.read if item else access.get, access.set)
        self.__doc__, self.type = get.__doc__, type_
        self.whole = get  # for a pickle: a char array also has bytes after its text


class Variable(_Access):
    def __init__(self, path: str, type_: Type, get: Any, set_: Any, item: Any = None) -> None:
        super().__init__(path, type_, get, set_, item)
        self.__doc__ = get.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self.read(depth=2)

    def __set__(self, instance: Any, value: Any) -> None:
        self.set(value)
