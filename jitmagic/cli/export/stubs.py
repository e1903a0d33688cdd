"""Type stubs: from a bound cell's plan, or else from what a loaded module shows."""

import enum
import inspect
import textwrap
import types
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...interface import Binding, Class, Enum, Name, Plan, Type
from ...runtime.binding.spelling import Speller
from ...session import Exports

_OPENING = """import enum
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

"""
_LITERALS = (bool, int, float, complex, str, bytes, list, dict, set, tuple)


def bound_stub(plan: Plan) -> str:
    return _OPENING + "".join(f"{line}\n" for line in _PlanWriter(plan).scope(""))


def module_stub(exports: Exports) -> str:
    homes = {exports.module.__name__, getattr(exports.module.__spec__, "name", "")}
    return _OPENING + "".join(f"{line}\n" for line in _members(exports.names, homes))


class _PlanWriter(Speller):
    """A namespace is written as a class of static methods."""

    def __init__(self, plan: Plan) -> None:
        interface = plan.interface
        self._paths: dict[str, str] = {"": ""}  # of each class and enum, by its key
        self._headings: dict[str, tuple[str, str]] = {}
        self._lines: dict[str, list[str]] = defaultdict(list)  # of each scope, by its path
        for declared in interface.types:
            self._paths[declared.type.key] = self._path(declared.name)
        for declared in interface.types:
            self._declare(declared)
        groups: dict[Name, list[Binding]] = defaultdict(list)
        for bound in plan.bindings:
            if bound.kind not in ("set", "get item") and plan.failures.keys().isdisjoint(
                [bound.callee, bound.thunks[0]]
            ):
                groups[bound.name].append(bound)
        aggregates = {found.type.key for found in interface.classes if found.by_field}
        for name, group in groups.items():
            if name.path == "__init__" and name.owner in aggregates:
                fields = (
                    v for v in interface.variables if v.is_field and v.name.owner == name.owner
                )
                listed = "".join(f", {field.name.path}: Any = ..." for field in fields)
                self._add(
                    name, lambda own, listed=listed: [f"def {own}(self{listed}) -> None: ..."]
                )
            elif not name.path.startswith("_jit"):
                self._add(name, lambda own, group=group: self._bound(own, group))
        for constant in interface.constants:
            self._add(constant.name, lambda own, c=constant: [f"{own}: {type(c.value).__name__}"])
        for name, type_ in interface.aliases:
            if self._path(name) != self._paths[type_.key]:
                self._add(name, lambda own, type_=type_: [f"{own} = {self.named(type_)}"])

    def named(self, type_: Type) -> str:
        path = self._paths[type_.key]
        return "Any" if "[" in path else path

    def array(self, element: Type, rank: int, given: bool, writable: bool) -> str:
        dtype = "void" if element.form == "class" else self.element(element)
        return "ArrayLike" if given and not writable else f"NDArray[np.{dtype}]"

    def opaque(self, text: str) -> str:
        return "Any"

    def scope(self, path: str) -> Iterator[str]:
        prefix = f"{path}." if path else ""
        paths = (
            other for other in (*self._headings, *self._lines) if other.startswith(prefix) and other
        )
        for name in dict.fromkeys(other.removeprefix(prefix).partition(".")[0] for other in paths):
            heading, doc = self._headings.get(prefix + name, (f"class {name}:", ""))
            yield from (
                _block(heading, doc, self.scope(prefix + name)) if name.isidentifier() else ()
            )
        yield from self._lines.get(path, ())

    def _path(self, name: Name) -> str:
        return f"{self._paths[name.owner]}.{name.path}".lstrip(".")

    def _add(self, name: Name, write: Any) -> None:
        scope, _, own = self._path(name).rpartition(".")
        self._lines[scope] += write(own)

    def _declare(self, declared: Class | Enum) -> None:
        path = self._paths[declared.type.key]
        if isinstance(declared, Enum):
            bases = ["enum.Enum" if declared.scoped else "enum.IntEnum"]
            self._lines[path] += [f"{member} = {value}" for member, value in declared.members]
            for member, _ in () if declared.scoped else declared.members:
                self._lines[path.rpartition(".")[0]].append(
                    f"{member}: {self.named(declared.type)}"
                )
        else:
            bases = [name for name in map(self.named, declared.bases) if name != "Any"]
        listed = f"({', '.join(bases)})" if bases else ""
        self._headings[path] = f"class {path.rpartition('.')[2]}{listed}:", declared.doc

    def _bound(self, own: str, group: Sequence[Binding]) -> Iterator[str]:
        for bound in group:
            result = "None" if bound.kind == "constructor" else self(bound.result, False)
            if bound.kind == "get":
                yield f"{own}: {result}"
                continue
            listed = (
                p.name
                if p.name == "self"
                else f"{p.name}: {self(p.type)}{' = ...' * bool(p.default)}"
                for p in bound.parameters
            )
            is_static = bound.kind == "function" and "." in self._path(bound.name)
            yield from ["@overload"] * (len(group) > 1) + ["@staticmethod"] * is_static
            yield from _block(f"def {own}({', '.join(listed)}) -> {result}:", bound.doc, ())


def _members(members: Mapping[str, Any], homes: set[str], in_class: bool = False) -> Iterator[str]:
    for name, value in members.items():
        is_method = in_class and name.endswith("__") and callable(value)
        if name.startswith("_") and not (
            is_method and not name.startswith(("__new", "__pyx", "__reduce", "__setstate"))
        ):
            continue
        static = ["@staticmethod"] if isinstance(value, staticmethod) else []
        value = value.__func__ if static else value
        if isinstance(value, type) and value.__module__ in homes:
            yield from _class(name, value, homes)
        elif callable(value) and not isinstance(value, type):
            yield from static
            yield from _block(
                f"def {name}{_plain_signature(value)}:", getattr(value, "__doc__", None), ()
            )
        elif not isinstance(value, types.ModuleType):
            yield f"{name}: {type(value).__name__ if type(value) in _LITERALS else 'Any'}"


def _class(name: str, made: type, homes: set[str]) -> Iterator[str]:
    if issubclass(made, enum.Enum):
        bases = "enum.IntEnum" if issubclass(made, int) else "enum.Enum"
        body: Iterable[str] = [
            f"{key} = {member.value!r}" for key, member in made.__members__.items()
        ]
    else:
        bases = ", ".join(base.__qualname__ for base in made.__bases__ if base.__module__ in homes)
        body = _members(vars(made), homes, in_class=True)
    yield from _block(f"class {name}({bases}):" if bases else f"class {name}:", made.__doc__, body)


def _plain_signature(function: Any) -> str:
    try:
        parameters = inspect.signature(function).parameters.values()
    except TypeError, ValueError:
        return "(*args: Any, **kwargs: Any) -> Any"
    plain = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in parameters
    ]
    return f"{inspect.Signature(plain)} -> Any".replace("=Ellipsis", "=...")


def _block(heading: str, doc: str | None, body: Iterable[str]) -> Iterator[str]:
    text = (doc or "").replace("\\", "\\\\").replace('"', '\\"')
    lines = [*([f'"""{text}"""'] if text else []), *body]
    yield heading if lines else f"{heading} ..."
    yield from (textwrap.indent(line, "    ") for line in lines)
