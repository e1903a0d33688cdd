"""Receives the glue's descriptions while a cell loads, and assembles its module."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from . import aggregates, classes, hazards
from .classes import Variable
from .functions import Overload, make_function
from .modules import Module, new_scope
from .types import CppType


class Binder:
    """Paths are Python's dotted names. `objects` and `skipped` are keyed by them."""

    def __init__(
        self,
        import_name: str,
        source: str = "",
        known: Mapping[str, Any] | None = None,
        make_template: Callable[[Binder, str, str], Any] | None = None,
    ) -> None:
        self.import_name = import_name
        self.source = source
        self.module = new_scope(import_name)
        self.objects: dict[str, Any] = {"": self.module}
        self.skipped: dict[str, str] = {}
        self.variables: list[str] = []
        self.classes: dict[str, Any] = dict(known or {})  # by C++ name; `known` are other loads'
        self.classes_by_type_name: dict[str, Any] = {}
        self.traits: set[str] = set()
        self.kept: dict[int, Any] = {}  # what C++ may point to for as long as the process lives
        self.reduce: Callable[[str], Any] = str  # how the object at a path pickles; here, by name
        self._make_template = make_template
        self._overloads: dict[tuple[str, str], list[Overload]] = defaultdict(list)
        self._templates: dict[str, str] = {}
        self._last: Overload | None = None

    def has(self, type_: CppType, trait: str) -> bool:
        return trait in getattr(self.classes.get(type_.class_name or ""), "_jit_traits", ())

    # What the glue calls

    def set_traits(self, words: str) -> None:
        self.traits = set(words.split())

    def existing(self, name: str, type_name: str) -> Any:
        self.classes_by_type_name[type_name] = self.classes[name]
        return self.classes[name]

    def add_class(
        self, path: str, name: str, doc: str, traits: str, bases: Any, type_name: str, virtual: int
    ) -> Any:
        attributes = self._identity(path, name, doc) | {
            "_jit_traits": set(traits.split()),
            "_jit_polymorphic": bool(virtual),
            "_jit_fields": [],
            "_jit_plain": "plain" in traits.split(),
            "_jit_skipped": {},
            "__init__": classes.refusing_init(path, "it has no public constructor that is bound"),
        }
        self.classes[name] = self._put(path, classes.make_class(path, bases, attributes))
        return self.existing(name, type_name)

    def add_enum(
        self, path: str, name: str, doc: str, names: str, values: list[int], unscoped: int
    ) -> Any:
        scope, _, own = path.rpartition(".")
        base: Any = classes.UnscopedEnum if unscoped else classes.ScopedEnum
        made = base(own, list(zip(names.split(), values, strict=True)), qualname=path)
        for attribute, value in self._identity(path, name, doc).items():
            setattr(made, attribute, value)
        for member in names.split() if unscoped else ():
            self._put(f"{scope}.{member}".lstrip("."), made[member])
        self.classes[name] = self._put(path, made)
        return made

    def add(self, kind: str, path: str, parameters: str, doc: str, described: Any) -> None:
        scope, _, name = path.rpartition(".")
        if kind == "abstract":
            self._last = None
            self._scope(scope).__init__ = classes.refusing_init(scope, "it is abstract")
            return
        overload = Overload.read(kind, parameters, doc, described)
        obstacle = overload.obstacle() or hazards.find(self, kind, overload.types)
        if kind == "default":
            if self._last and obstacle:
                self._last.defaults.clear()
            elif self._last:
                self._last.defaults.append(make_function(self, "default", [overload]))
            return
        self._last = overload
        if kind == "operator" and not obstacle:  # it goes to the class of its first operand
            operands = [self.classes.get(type_.class_name or "") for type_ in overload.types[1:]]
            ours = [o if o is not None and o._jit_binder is self else None for o in operands]
            if (owner := ours[0]) is not None:
                self._overloads[f"{owner.__qualname__}.{name}", "method"].append(overload)
            elif not any(ours) and not name.startswith("__r"):
                self.note(
                    "skipped", path, "an operator needs an operand whose class is this cell's"
                )
        elif not obstacle:
            self._overloads[path, kind].append(overload)
        elif kind not in ("set", "item setter") and not name.startswith("_jit"):
            self.note("skipped", path, obstacle)
            if kind == "get" and isinstance(self._scope(scope), type):
                self._scope(scope)._jit_plain = False

    def note(self, kind: str, path: str, text: str) -> None:
        if kind == "template":
            self._templates[path] = text
        elif kind == "alias":
            self._put(path, self.objects[text])
        else:
            self.skipped[path] = text

    def closure(self, described: Any, owner: Any) -> Any:
        overload = Overload.read("closure", "", "", described)
        if obstacle := overload.obstacle():
            raise TypeError(f"this std::function cannot be called from Python: {obstacle}")
        return make_function(self, "function", [overload], owner)

    # Assembly

    def finish(self) -> Module:
        made = {key: make_function(self, key[0], group) for key, group in self._overloads.items()}
        for (path, kind), function in made.items():
            if kind in ("get", "constant"):
                self._put_variable(path, kind, function, made.get((path, "set")))
            elif kind in ("function", "method"):
                self._put_function(path, kind, function)
            elif kind == "item setter":
                self._put(path, functools.partialmethod(_set_item, function))
        for bound in self.classes.values():  # each comes after its bases
            if bound._jit_binder is self and isinstance(bound, classes.Class):
                classes.inherit_fields(bound)
        for (path, kind), function in made.items():
            if kind == "aggregate":  # by now its fields are known
                owner = self._scope(path.rpartition(".")[0])
                owner.__init__ = aggregates.make_init(owner, function)
        for path, doc in self._templates.items():
            if self._make_template:  # it takes over the functions of the same name
                self._put(path, self._make_template(self, path, doc))
        for path, reason in self.skipped.items():
            scope, _, name = path.rpartition(".")
            getattr(self.objects.get(scope), "_jit_skipped", {})[name] = reason
        self.module.__all__ = list(filter(str.isidentifier, self.objects))  # type: ignore[attr-defined]
        return self.module

    def _put_variable(self, path: str, kind: str, get: Any, set_: Any) -> None:
        scope, _, name = path.rpartition(".")
        owner = self._scope(scope)
        if get._jit_details.overloads[0].parameters:
            fill = lambda self, value: classes.assign_elements(path, get(self), value)  # noqa: E731
            type.__setattr__(owner, name, property(get, set_ or fill, doc=get.__doc__))
            owner._jit_fields.append(name)
        elif isinstance(owner, type):
            setattr(owner, name, Variable(path, get, set_))
        elif kind == "constant":
            try:
                self._put(path, get())
            except ValueError as error:  # such as bytes that are not UTF-8
                self.skipped[path] = str(error)
        else:
            setattr(type(owner), name, Variable(path, get, set_))
            self.variables.append(path)

    def _put_function(self, path: str, kind: str, function: Any) -> None:
        scope, _, name = path.rpartition(".")
        owner = self._scope(scope)
        self.objects[path] = function
        if name == "__getitem__":
            function = _by_subscript(function)
            if "__iter__" not in vars(owner):  # or Python would index until memory runs out
                owner.__iter__ = getattr(owner, "__iter__", None) or _by_index
        if name == "__eq__" and not issubclass(owner, classes.ScopedEnum):
            owner.__hash__ = None
        is_static = kind == "function" and isinstance(owner, type)
        setattr(owner, name, staticmethod(function) if is_static else function)

    def _put(self, path: str, value: Any) -> Any:
        scope, _, name = path.rpartition(".")
        setattr(self._scope(scope), name, value)
        self.objects[path] = value
        return value

    def _scope(self, path: str) -> Any:
        if path not in self.objects:
            namespace = self._put(path, new_scope(path))
            namespace._jit_reduce = lambda: self.reduce(path)
        return self.objects[path]

    def _identity(self, path: str, name: str, doc: str) -> dict[str, Any]:
        return {
            "__module__": self.import_name,
            "__doc__": doc,
            "__source__": self.source,
            "_jit_binder": self,
            "_jit_path": name,
        }


def _set_item(self: Any, setter: Any, index: Any, value: Any) -> None:
    setter(self, value, *(index if isinstance(index, tuple) else (index,)))


def _by_subscript(function: Any) -> Any:
    """`m[i, j]` passes one tuple, and C++ may want two arguments."""
    if all(len(overload.parameters) == 2 for overload in function._jit_details.overloads):
        return function
    return lambda self, index: function(self, *(index if isinstance(index, tuple) else (index,)))


def _by_index(self: Any) -> Any:
    if not hasattr(self, "__len__"):
        raise TypeError(f"'{type(self).__name__}' object is not iterable")
    return (self[index] for index in range(len(self)))
