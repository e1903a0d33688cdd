"""What a Cython cell remembers between calls, and would so forget in a worker."""

import re
from types import ModuleType

_NUMBER = re.compile(r"((un)?signed|char|short|int|long|float|double|\w+_t|PY_LONG_LONG| )+")


def variables(source: str, code: str, module: str) -> list[str]:
    """`code` is the generated C, which has the types of the cell's own C variables."""
    names = re.findall(r"(?m)^\s+global\s+(\w+)", source) + re.findall(r"\b(rand)\s*\(", source)
    declaration = rf"\nstatic ([^(\n]*?)\s*\b__pyx_v_\d+{module}_(\w+)(\[)?"
    for type_, name, is_array in re.findall(declaration, code):
        # A number changes only through `global` or its address.
        if is_array or not _NUMBER.fullmatch(type_) or re.search(rf"[(,=]\s*&{name}\b", source):
            names.append(name)
    return names


def generators(module: ModuleType) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if re.match(r"random$|numpy\.random", type(value).__module__) and not callable(value)
    ]
