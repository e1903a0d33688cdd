"""The slots of a cell's glue, and the C++ that fills a thunk."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..interface import Type

OWN_NAME = "jit@"  # stands for the name that a slot's definition is given

_HEADERS = {
    "basic_string": "string", "basic_string_view": "string_view", "pair": "utility",
    "function": "functional", "unique_ptr": "memory", "shared_ptr": "memory",
    "monostate": "variant", "nullopt_t": "optional",
    "chrono::duration": "chrono", "chrono::time_point": "chrono",
}  # fmt: skip
_MATRICES = ("matrix", "matrix view", "matrix expression")
_KEYED = ("set", "multiset", "map", "multimap")


@dataclass(frozen=True)
class Slot:
    expression: str  # for an address, an offset or a size
    definition: str = ""
    shared: bool = False  # it names nothing of the cell's
    headers: frozenset[str] = frozenset()
    symbol: str = ""  # what a library must define for it


class Slots:
    """Numbers each one, and gives equal ones one number."""

    def __init__(self, prelude_has_eigen: bool) -> None:
        self.numbers: dict[Slot, int] = {}
        self._prelude_has_eigen = prelude_has_eigen

    def add(self, slot: Slot) -> int:
        return self.numbers.setdefault(slot, len(self.numbers))

    def generic(self, expression: str, *types: Type, body: str = "") -> int:
        """For code that names nothing but these types."""
        shared = all(map(self._is_shared, types))
        headers = frozenset(name for type_ in types for name in _headers(type_, shared))
        definition = _thunk(body, thin=not shared) if body else ""
        return self.add(Slot(expression, definition, shared, headers))

    def thunk(
        self,
        body: str,
        symbol: str = "",
        thin: bool = True,
        before: str = "",
        headers: Iterable[str] = (),
    ) -> int:
        return self.add(
            Slot(OWN_NAME, before + _thunk(body, thin), False, frozenset(headers), symbol)
        )

    def by_address(self, result: Type, parameters: Sequence[Type]) -> int:
        """The thunk that all functions of one signature share. Its callee is the function."""
        callee = f"reinterpret_cast<{pointer_type(result, parameters)}>(jit_callee)"
        body = keeping(result, f"{callee}({', '.join(arguments(parameters))})")
        return self.generic(OWN_NAME, result, *parameters, body=body)

    def _is_shared(self, type_: Type) -> bool:
        for part in type_.walk():
            if part.form in ("class", "range", "enum", "callable", "sparse", "sparse view"):
                return False
            if part.form in _MATRICES and not self._prelude_has_eigen:
                return False
            # The cell may have told std::hash or std::less about any other key.
            if part.form in _KEYED and part.parts[0].form not in ("number", "char", "string"):
                return False
            policies = (other for other in part.arguments if other.form == "class")
            if not all(policy.template.startswith("::std::") for policy in policies):
                return False
        return True


def pointer_type(result: Type, parameters: Sequence[Type]) -> str:
    return f"auto (*)({', '.join(type_.cpp for type_ in parameters)}) -> {result.qualified}"


def as_part(type_: Type) -> str:
    """Python keeps its object, so that is copied. Anything else was made for the purpose."""
    return f"{type_.cpp} const&" if type_.form == "class" else f"{type_.cpp}&&"


def arguments(parameters: Sequence[Type], first: int = 0) -> list[str]:
    return [_argument(type_, f"jit_arguments[{n}]") for n, type_ in enumerate(parameters, first)]


def keeping(result: Type, call: str) -> str:
    """A statement that makes the call, and leaves its result where the runtime looks."""
    if result.form == "void":
        return f"(void)({call});"
    if result.form == "class":
        return f"*(void**)jit_result = new {result.cpp}({call});"
    if result.value is not result:
        address = "(void*)__builtin_addressof(jit_found)"
        return f"{result.cpp} jit_found = {call}; *(void**)jit_result = {address};"
    return f"::new (jit_result) {result.cpp}({call});"


def _argument(type_: Type, address: str) -> str:
    value = type_.converted
    if type_.form == "pointer" and value is not type_:
        return f"({type_.cpp}){address}"
    if type_.form == "reference" or type_.form == "class":
        return f"*({value.cpp}{' const' * (value.const or value is type_)}*){address}"
    return f"({value.cpp}&&)*({value.cpp}*){address}"


def _thunk(body: str, thin: bool) -> str:
    parameters = "void* jit_callee, void** jit_arguments, void* jit_result"
    return f"{'JIT_THIN ' * thin}static void {OWN_NAME}({parameters}) {{ {body} }}"


def _headers(type_: Type, shared: bool) -> Iterable[str]:
    for part in type_.walk():
        name = part.template.removeprefix("::std::")
        if part.form in _MATRICES or part.form == "tensor":
            yield f"jit/glue/{'torch' if part.form == 'tensor' else 'eigen'}.h"
        elif part.form in ("sparse", "sparse view"):
            yield "jit/glue/sparse.h"
        elif shared and name != part.template:
            yield _HEADERS.get(name, name.replace("multi", ""))
