"""Asks the compiler for the values of constants, which it writes into an object file."""

import struct
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..builder import compiling
from ..builder.build import Workspace
from ..errors import CompileError
from ..pieces import Checked
from .lexical import literal
from .units import Units

_MARK = "jit's constants"


def values(units: Units, space: Workspace, text: str, dtypes: Mapping[str, str]) -> dict[str, str]:
    """A literal for each name that the compiler takes for a constant."""
    codes = {name: "d" if dtype[0] == "f" else "q" for name, dtype in dtypes.items()}
    fields, items = [f"char mark[{len(_MARK) + 1}];"], [f'"{_MARK}"']
    for index, (name, code) in enumerate(codes.items()):
        type_, is_known = "double" if code == "d" else "long long", f"__builtin_constant_p({name})"
        fields.append(f"long long known{index}; {type_} value{index};")
        items.append(f"{is_known}, {is_known} ? ({type_}){name} : 0")
    table = f"struct {{ {' '.join(fields)} }} jit_constants __attribute__((used))"
    unit = units.bound(text, Checked(), f"{table} = {{{', '.join(items)}}};\n")
    output = space.file("constants.o")
    try:
        compiling.compile_unit(space, replace(unit, silent=True), output)
    except CompileError:  # the cell's own build will show it
        return {}
    _, is_found, data = Path(output).read_bytes().partition(f"{_MARK}\0".encode())
    if not is_found:  # under -flto, it holds no data yet
        return {}
    numbers = struct.unpack_from("".join(f"q{code}" for code in codes.values()), data)
    found = zip(codes, numbers[::2], map(literal, numbers[1::2]), strict=True)
    return {name: spelled for name, is_constant, spelled in found if is_constant and spelled}
