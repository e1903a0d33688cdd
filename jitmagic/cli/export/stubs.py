"""A type stub, written from the loaded module."""

from __future__ import annotations

import enum
import inspect
import re
import textwrap
import types
from collections.abc import Iterator
from typing import Any

from ...runtime.binding.classes import Variable
from ...runtime.binding.types import CppType
from ...runtime.product import Exports

_OPENING = """import enum
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

"""
_SHOWN_DUNDERS = re.compile(
    r"__(?!new|setstate|reduce|module|doc|slots|source|hash|dict|weakref|pyx)[a-z]+__"
)


def stub(exports: Exports) -> str:
    members = dict(exports.names)
    members |= {
        name: vars(type(exports.module))[name] for name in exports.variables if "." not in name
    }
    writer = _Writer(exports)
    return _OPENING + "".join(f"{line}\n" for line in writer.members(members, in_class=False))


class _Writer:
    def __init__(self, exports: Exports) -> None:
        self._is_bound = exports.binder is not None
        self._home = {exports.module.__name__, getattr(exports.module.__spec__, "name", "")}
        classes = exports.binder.classes if exports.binder else {}
        own = {name: made for name, made in classes.items() if made._jit_binder is exports.binder}
        self._classes = {
            name: made.__qualname__ for name, made in own.items() if "[" not in made.__qualname__
        }

    def members(self, members: dict[str, Any], in_class: bool) -> Iterator[str]:
        for name, value in members.items():
            hidden = name.startswith("_") and not (in_class and _SHOWN_DUNDERS.fullmatch(name))
            if not hidden and type(value).__name__ != "Template":
                yield from self._member(name, value)

    def _member(self, name: str, value: Any) -> Iterator[str]:
        static = ["@staticmethod"] if isinstance(value, staticmethod) else []
        value = value.__func__ if static else value
        getter = value._get if isinstance(value, Variable) else getattr(value, "fget", None)
        if isinstance(value, type) and value.__module__ in self._home:
            yield from self._class(name, value)
        elif isinstance(value, types.ModuleType) and self._is_bound:
            inner = {k: v for k, v in (vars(type(value)) | vars(value)).items() if k[0] != "_"}
            inner = {
                k: staticmethod(v) if hasattr(v, "_jit_details") else v for k, v in inner.items()
            }
            yield from _block(f"class {name}:", None, self.members(inner, in_class=True))
        elif getter and hasattr(getter, "_jit_details"):
            yield f"{name}: {self._type(getter._jit_details.overloads[0].types[0], False)}"
        elif details := getattr(value, "_jit_details", None):
            for overload in details.overloads:
                yield from ["@overload"] * (len(details.overloads) > 1) + static
                yield from _block(f"def {name}{self._signature(overload)}:", overload.doc, ())
        elif callable(value) and not isinstance(value, type):
            yield from static
            yield from _block(
                f"def {name}{_plain_signature(value)}:", getattr(value, "__doc__", None), ()
            )
        elif not isinstance(value, types.ModuleType):
            known = type(value) in (bool, int, float, complex, str, bytes, list, dict, set, tuple)
            bound = self._classes.get(getattr(value, "_jit_path", ""), "Any")
            yield f"{name}: {type(value).__name__ if known else bound}"

    def _class(self, name: str, made: type) -> Iterator[str]:
        if issubclass(made, enum.Enum):
            base = "enum.IntEnum" if issubclass(made, int) else "enum.Enum"
            body = [f"{key} = {member.value!r}" for key, member in made.__members__.items()]
            yield from _block(f"class {name}({base}):", made.__doc__, body)
        else:
            bases = ", ".join(
                b.__qualname__
                for b in made.__bases__
                if b.__module__ in self._home and "[" not in b.__qualname__
            )
            members = self.members(dict(vars(made)), in_class=True)
            yield from _block(
                f"class {name}({bases}):" if bases else f"class {name}:", made.__doc__, members
            )

    def _signature(self, overload: Any) -> str:
        listed = [
            name
            if name == "self"
            else f"{name}: {self._type(type_, True)}{' = ...' * bool(default)}"
            for (name, default), type_ in zip(overload.parameters, overload.types[1:], strict=True)
        ]
        return f"({', '.join(listed)}) -> {self._type(overload.types[0], False)}"

    def _type(self, type_: CppType, given: bool) -> str:
        named = re.sub(
            r"\{([^{}]*)\}", lambda m: self._classes.get(m[1], "Any"), type_.python or "Any"
        )
        text = CppType(named, type_.cpp).spelled(given)

        def array(match: re.Match[str]) -> str:
            dtype = match[1].replace("bool", "bool_")
            return "ArrayLike" if given and "writable" not in match[0] else f"NDArray[np.{dtype}]"

        return re.sub(
            r"types\.CapsuleType|torch\.Tensor",
            "Any",
            re.sub(r"ndarray\[(\w+)[^\]]*\]", array, text),
        )


def _plain_signature(function: Any) -> str:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return "(*args: Any, **kwargs: Any) -> Any"
    plain = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in parameters
    ]
    return f"{inspect.Signature(plain)} -> Any".replace("=Ellipsis", "=...")


def _block(heading: str, doc: str | None, body: Any) -> Iterator[str]:
    text = (doc or "").replace("\\", "\\\\").replace('"', '\\"')
    lines = [*([f'"""{text}"""'] if text else []), *body]
    yield heading if lines else f"{heading} ..."
    yield from (textwrap.indent(line, "    ") for line in lines)
