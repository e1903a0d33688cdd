"""Assembles a cell's module from its binary, and adds the instances of its templates later."""

import ctypes
import operator
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from ...interface import OVERRIDER, Binding, Class, Enum, Name, Template
from . import aggregates, classes, exceptions, identities, pointers, records, subscripts
from .binaries import Binary, UnusableError
from .descriptions import Kind
from .functions import Functions
from .memory.things import aiming
from .modules import new_scope
from .variables import Field, Variable

_OTHER_KIND = {"function": "method", "method": "function"}

MakeTemplate = Callable[[Template, str, Any], Any]  # also given its path, and any plain overloads
Reduce = Callable[[], Any]


class Binder:
    """Paths are Python's dotted names. `objects` and `skipped` are keyed by them.

    `known` has the classes of included cells. `library_classes` is shared by all cells.
    """

    def __init__(
        self,
        import_name: str,
        source: str = "",
        known: Mapping[str, Any] | None = None,
        library_classes: MutableMapping[str, Any] | None = None,
    ) -> None:
        self.module = new_scope(import_name)
        self.objects: dict[str, Any] = {"": self.module}
        self.classes: dict[str, Any] = dict(known or {})  # and enums, by their types' keys
        self.skipped: dict[str, str] = {}
        self.variables: list[str] = []
        self.private: tuple[str, ...] = ()
        self.mentioned: dict[str, Any] = {}  # classes that are here for a signature's sake
        self.make_template: MakeTemplate | None = None
        self.make_loop: Callable[..., Any] | None = None
        self.make_overrider: Callable[[Any, tuple[str, ...]], Any] | None = None
        self.module._jit_find = self.objects.__getitem__
        self.module._jit_find_class = self.classes.__getitem__
        self.attributes = {"__module__": import_name, "__source__": source}
        self._library_classes: MutableMapping[str, Any] = (
            {} if library_classes is None else library_classes
        )
        self.functions: dict[tuple[Name, str], Any] = {}  # by their names and kinds
        self._binaries: list[Binary] = []
        self._knows_others = bool(known)

    def bind_cell(self, binary: Binary) -> None:
        self._bind(binary, self._define_types(binary, is_instance=False))
        self.private = binary.plan.interface.private
        for name, type_ in binary.plan.interface.aliases:
            if (path := self.path(name)) in self.mentioned or not (
                path in self.objects or path in self.variables
            ):
                self._put(path, self.classes[type_.key])
            self.mentioned.pop(name.path, None)
        for path, made in self.objects.items():
            if isinstance(made, classes.Class) and (error := vars(made).get("_jit_exception")):
                scope, _, own = path.rpartition(".")
                setattr(self.objects[scope], own, error)
        exported = (path for path in self.objects if path.isidentifier())
        vars(self.module)["__all__"] = [path for path in exported if path not in self.mentioned]

    def bind_instance(self, binary: Binary, path: str, reduce: Reduce) -> Any:
        """Returns the class, or the function. Raises UnusableError if that cannot be bound."""
        plan = binary.plan
        functions = self._bind(binary, self._define_types(binary, is_instance=True))
        if plan.interface.instance:
            return self.classes[plan.interface.instance.key]
        for bound in plan.bindings:
            if not bound.name.path:
                return functions.function(path, [(bound, functions.overload(path, bound))], reduce)
        raise UnusableError(next(reason for name, reason in plan.skipped if not name.path))

    def path(self, name: Name) -> str:
        owner = self.classes[name.owner].__qualname__ if name.owner else ""
        return f"{owner}.{name.path}".lstrip(".")

    # Classes and enums

    def _define_types(self, binary: Binary, is_instance: bool) -> set[str]:
        """Returns the owners whose members are this binary's to supply."""
        interface, owners = binary.plan.interface, set() if is_instance else {""}
        identities.add(binary, self)
        self._binaries.append(binary)
        hiding = {bound.name.path for bound in binary.plan.bindings if not bound.name.owner}
        for declared in interface.types:
            key, library = declared.type.key, declared.library
            if key in self.classes:
                if self.classes[key]._jit_layout != declared.layout:
                    raise UnusableError(
                        f"{declared.type.shown} has other fields now than when its cell ran. Run "
                        "the cell that defines it again."
                    )
                continue
            path = self.path(declared.name)
            while path in hiding or (path in self.objects and not declared.exported):
                path += "_"
            if (shared := self._library_classes.get(library)) is not None:
                made = shared
            elif isinstance(declared, Class):
                made = self._make_class(binary, declared, path)
            else:
                made = self._make_enum(declared, path)
            if made._jit_binder is self:
                owners.add(key)
            if library:
                self._library_classes[library] = made
            self.classes[key] = self._put(path, made)
            if not declared.exported and path.isidentifier():
                self.mentioned[path] = made
        return owners

    def _identity(self, declared: Class | Enum, path: str) -> dict[str, Any]:
        """A class of the cell's own pickles by its path. Any other may need instantiating first."""
        is_own = declared.exported and "[" not in path
        find = ("_jit_find", path) if is_own else ("_jit_find_class", declared.type.key)
        return self.attributes | {
            "__doc__": declared.doc,
            "_jit_binder": self,
            "_jit_exported": declared.exported,
            "_jit_type": declared.type,
            "_jit_layout": sys.intern(declared.layout),
            "_jit_reduce": staticmethod(lambda: (operator.methodcaller(*find), (self.module,))),
        }

    def _make_class(self, binary: Binary, declared: Class, path: str) -> Any:
        slots, addresses = binary.plan.classes[declared.type.cpp], binary.addresses
        steps = zip(declared.bases, map(addresses.get, slots.upcasts), strict=True)
        bases = {self.classes[base.key]: step for base, step in steps if step}
        upcasts: dict[str, tuple[int, ...]] = {}
        for base, step in reversed(bases.items()):
            upcasts |= {
                ancestor: (step, *rest) for ancestor, rest in base._jit_kind.upcasts.items()
            }
            upcasts[base._jit_layout] = (step,)
        reason = "it is abstract" if declared.abstract else "it has no public constructor"
        reason = reason if declared.complete else "it is an opaque handle"
        attributes: dict[str, Any] = self._identity(declared, path) | {
            "_jit_class": declared,
            "_jit_memory": declared.memory,
            "_jit_fields": [],
            "_jit_computed": set(),
            "_jit_plain": declared.plain and declared.described,
            "_jit_type_name": None,
            "__init__": classes.refusing_init(path, reason),
        }
        attributes |= {"dtype": records.Dtype()} if declared.dtype else {}
        made = classes.make_class(path, list(bases), attributes)
        library, identify = ctypes.addressof(binary.library), addresses[slots.identify]
        destroy = addresses[slots.destroy]
        kind = Kind(
            made, library, destroy, identify, declared.size, declared.trivial, upcasts=upcasts
        )
        kind.layout, kind.is_pythons = made._jit_layout, declared.type.key.startswith(OVERRIDER)
        kind.is_flat = declared.plain and not (declared.memory.regions or declared.virtuals)
        if (spans := aiming(declared.memory)) is not None:
            kind.aiming, kind.hosts = spans, set()
        made._jit_kind = kind
        if name := addresses[slots.type_name]:
            made._jit_type_name = ctypes.string_at(name).decode()
        if declared.raises:
            made._jit_exception = exceptions.exception_class(made)
        return made

    def _make_enum(self, declared: Enum, path: str) -> Any:
        scope, _, own = path.rpartition(".")
        base: Any = classes.ScopedEnum if declared.scoped else classes.UnscopedEnum
        made = base(own, list(declared.members), qualname=path)
        for attribute, value in self._identity(declared, path).items():
            setattr(made, attribute, value)
        for member, _ in () if declared.scoped else declared.members:
            member_path = f"{scope}.{member}".lstrip(".")
            if declared.exported or member_path not in self.objects:
                self._put(member_path, made[member])
                if not (declared.exported or scope):
                    self.mentioned[member_path] = made[member]
        return made

    # Members

    def _bind(self, binary: Binary, owners: set[str]) -> Functions:
        plan, interface = binary.plan, binary.plan.interface
        is_a_guest = binary.library.has_variables and (
            self._knows_others or binary.shares_variables
        )
        functions = Functions(binary, self.classes, is_a_guest, self.attributes, self.make_loop)
        skipped = {name: reason for name, reason in plan.skipped if name.owner in owners}
        groups: dict[tuple[Name, str], list[Any]] = defaultdict(list)
        for bound in plan.bindings:
            if bound.name.owner in owners:
                try:
                    overload = functions.overload(self.path(bound.name), bound)
                    groups[bound.name, bound.kind].append((bound, overload))
                except UnusableError as error:
                    if error.args and not bound.kind.endswith(("set", "item")):
                        skipped[bound.name] = str(error)
        made = {
            (name, kind): functions.function(
                self.path(name), group, self.reducer(name), skipped.get(name, "")
            )
            for (name, kind), group in groups.items()
        }
        self.functions |= {key: function for key, function in made.items() if key[0].path}
        for (name, kind), function in made.items():
            if kind == "get":
                self._put_variable(
                    groups[name, kind][0][0],
                    function,
                    made.get((name, "set")),
                    made.get((name, "get item")),
                )
            elif kind not in ("set", "get item"):
                self._put_function(
                    self.path(name), kind, function, made.get((name, _OTHER_KIND.get(kind, "")))
                )
        for constant in interface.constants:
            if constant.name.owner in owners:
                self._put(self.path(constant.name), constant.value)
        self._finish_classes(binary, owners, {name for name, kind in made if kind == "get"})
        for template in interface.templates:
            if template.name.owner in owners and self.make_template:
                path = self.path(template.name)
                self._put(path, self.make_template(template, path, self.objects.get(path)))
        for name, reason in skipped.items():
            self._skip(name, reason)
        return functions

    def reducer(self, name: Name) -> Reduce:
        if name.owner:
            return lambda: (getattr, (self.classes[name.owner], name.path))
        return lambda: (operator.methodcaller("_jit_find", name.path), (self.module,))

    def _finish_classes(self, binary: Binary, owners: set[str], readable: set[Name]) -> None:
        interface = binary.plan.interface
        for field in interface.variables:
            if field.is_field and field.name.owner in owners:
                owner = self.classes[field.name.owner]
                owner._jit_plain &= field.name in readable
                owner._jit_computed.update([field.name.path] * field.computed)
        for declared in interface.classes:  # each comes after its bases
            if declared.type.key in owners:
                made = self.classes[declared.type.key]
                classes.inherit_fields(made)
                pointers.offer_array(made)
                if declared.by_field and f"{made.__qualname__}.__init__" in self.objects:
                    made.__init__ = aggregates.make_init(made, made.__init__)

    def _put_variable(self, bound: Binding, get: Any, set_: Any, item: Any) -> None:
        path, type_ = self.path(bound.name), bound.result.value
        scope, _, name = path.rpartition(".")
        owner = self._scope(scope)
        if bound.parameters:
            type.__setattr__(owner, name, Field(path, type_, get, set_, item))
            owner._jit_fields.append(name)
        elif isinstance(owner, type):
            setattr(owner, name, Variable(path, type_, get, set_, item))
        elif type_.const:
            try:
                self._put(path, Variable(path, type_, get, None).get())
            except OverflowError as error:  # such as a time that NumPy cannot hold
                self._skip(bound.name, str(error))
        else:
            setattr(type(owner), name, Variable(path, type_, get, set_, item))
            self.variables.append(path)

    def _put_function(self, path: str, kind: str, function: Any, other: Any) -> None:
        scope, _, name = path.rpartition(".")
        owner = self._scope(scope)
        limits = subscripts.unguarded_limits(function)
        if kind == "set item":
            function = subscripts.guarded(subscripts.item_setter(function), limits)
        elif other:  # a static overload and a method share their name
            function = classes.Either(
                *((function, other) if kind == "function" else (other, function))
            )
        self.objects[path] = function
        if name == "__getitem__":
            function = subscripts.guarded(subscripts.by_subscript(function), limits)
            if "__iter__" not in vars(owner):  # or Python would index until memory runs out
                owner.__iter__ = getattr(owner, "__iter__", None) or subscripts.by_index
        if name == "__eq__" and isinstance(owner, classes.Class):
            type.__setattr__(owner, "__hash__", None)
        is_static = kind == "function" and isinstance(owner, type) and not other
        setattr(owner, name, staticmethod(function) if is_static else function)

    def _skip(self, name: Name, reason: str) -> None:
        path = self.path(name)
        scope, _, own = path.rpartition(".")
        if own.startswith("_jit"):
            return
        if not name.owner:
            self._scope(scope)._jit_skipped[own] = reason
        elif own == "__init__" and path not in self.objects:
            self.classes[name.owner].__init__ = classes.refusing_init(scope, reason)
        elif not own.startswith("__") and own not in vars(self.classes[name.owner]):
            type.__setattr__(self.classes[name.owner], own, classes.Unbound(path, reason))
        if not name.owner or self.classes[name.owner]._jit_exported:
            self.skipped[path] = reason

    def _put(self, path: str, value: Any) -> Any:
        scope, _, name = path.rpartition(".")
        setattr(self._scope(scope), name, value)
        self.objects[path] = value
        return value

    def _scope(self, path: str) -> Any:
        if path not in self.objects:
            self._put(path, new_scope(path))._jit_reduce = self.reducer(Name(path))
        return self.objects[path]
