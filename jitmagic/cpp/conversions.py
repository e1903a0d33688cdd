"""The glue that builds and splits each library type. See include/jit/glue/containers.h."""

from collections.abc import Callable
from dataclasses import replace

from ..interface import Binding, Conversion, Form, Type
from .slots import Slots, as_part

_NATIVE = (
    "void", "number", "char", "enum", "duration", "time point", "pointer", "array", "device array",
    "builtin array",
)  # fmt: skip
_SHARED = "::std::shared_ptr<const void>"


class Conversions:
    """`closure` binds the call of a std::function."""

    def __init__(self, slots: Slots, closure: Callable[[Type], Binding]) -> None:
        self.found: dict[tuple[Form, str], Conversion] = {}
        self._slots, self._closure = slots, closure

    def parameter(self, type_: Type) -> None:
        self._need(type_.converted, loads=True)
        if type_.writes and type_.converted.form not in ("class", "function", "callable"):
            self._need(type_.converted, loads=False)

    def result(self, type_: Type) -> None:
        if type_.value.form != "class":
            self._need(type_.value, loads=False)

    def _need(self, type_: Type, loads: bool) -> None:
        key, cpp, form = (type_.form, type_.cpp), type_.cpp, type_.form
        if form in _NATIVE or (form == "unique" and type_.is_object_pointer):
            return
        found = self.found.get(key, Conversion())

        def slot(expression: str) -> int:
            return self._slots.generic(f"::jit::glue::{expression}", type_)

        if form == "class":
            if not loads:
                copy, move = (slot(f"maker<{cpp}, {cpp}{how}>()") for how in (" const&", "&&"))
                self.found[key] = Conversion(copy=copy, move=move)
            return
        if (found.build if loads else found.split) is not None:
            return
        if form != "range":
            size = self._slots.generic(f"sizeof({cpp})", type_)
            found = replace(found, size=size, destroy=slot(f"destroy_in_place<{cpp}>"))
        if loads:
            found = replace(found, build=slot(_builder(type_)))
        else:
            call = self._closure(type_) if form == "function" else None
            found = replace(found, split=slot(_splitter(type_)), call=call)
        self.found[key] = found
        if form not in ("function", "callable"):
            for part in () if type_.is_object_pointer else type_.parts:
                self._need(part, loads)
        for signature in type_.parts if loads and form in ("function", "callable") else ():
            self._need(signature.parts[0], loads=True)
            for parameter in signature.parts[1:]:
                self._need(parameter.value, loads=False)


def signature_numbers(callable_: Type) -> str:
    """These must stand before any thunk that uses the template."""
    listed = (", ".join(part.cpp for part in found.parts[1:]) for found in callable_.parts)
    return "".join(
        f"template <> struct jit::glue::SignatureNumber<{types}> {{ enum {{ value = {n} }}; }};\n"
        for n, types in enumerate(listed)
    )


def _builder(type_: Type) -> str:
    cpp, parts = type_.cpp, "".join(f", {as_part(part)}" for part in type_.parts)
    match type_.form:
        case "string" | "string view":
            return f"build_view<{cpp}, const char, -1>"
        case "span":
            return f"build_view<{cpp}, {type_.parts[0].qualified}, {type_.extents[0]}>"
        case "sparse" | "sparse view":
            return f"build_sparse<{cpp}>"
        case "vector" if type_.holds_numbers or type_.holds_times:
            return f"build_numbers<{cpp}>"
        case "vector" | "sequence":
            return f"build_sequence<{cpp}{parts}>"
        case "fixed sequence":
            return f"build_indexed<{cpp}, {type_.extents[0]}{parts}>"
        case "set" | "multiset" | "map" | "multimap":
            return f"build_keyed<{cpp}{parts}>"
        case "tuple" | "variant":
            return f"Parted<{cpp}{parts}>::build_{type_.form}"
        case "shared" if type_.is_object_pointer:
            return f"build_shared<{cpp}, {_SHARED}>"
        case "optional" | "unique" | "shared":
            return f"build_optional<{cpp}, {str(type_.form != 'optional').lower()}{parts}>"
        case "function":
            result, *parameters = type_.parts[0].parts
            answer = "void" if result.cpp == "void" else as_part(result)
            listed = ", ".join([result.cpp, answer, *(part.cpp for part in parameters)])
            is_raw = type_.is_function_pointer
            return f"enter_python<{listed}>" if is_raw else f"build_function<{cpp}, {listed}>"
        case "tensor":
            return "build_tensor"
    return f"build_{type_.form.replace(' ', '_')}<{cpp}>"


def _splitter(type_: Type) -> str:
    cpp = type_.cpp
    match type_.form:
        case "sparse" | "sparse view":
            return f"split_sparse<{cpp}>"
        case form if (
            type_.holds_numbers or type_.holds_times or form in ("string", "string view", "span")
        ):
            return f"split_block<{cpp}>"
        case "map" | "multimap":
            return f"split_map<{cpp}>"
        case "tuple" | "variant":
            parts = "".join(f", {as_part(part)}" for part in type_.parts)
            return f"Parted<{cpp}{parts}>::split_{type_.form}"
        case "shared" if type_.is_object_pointer:
            return f"split_shared<{cpp}, {_SHARED}>"
        case "optional" | "unique" | "shared":
            return f"split_optional<{cpp}>"
        case "matrix" | "matrix view" | "matrix expression":
            return f"split_matrix<{cpp}>"
        case "function":
            return f"split_function<{cpp}>"
        case "tensor":
            return "split_tensor"
    return f"split_range<{cpp}, {type_.parts[0].cpp}>"
