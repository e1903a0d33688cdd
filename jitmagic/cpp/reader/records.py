"""The NumPy dtype of a plain struct, with the offsets that Clang gives its fields."""

from collections.abc import Iterator

from ...interface import Type
from . import clang, names
from .traits import Traits
from .types import Types


class _NoDtypeError(Exception):
    pass


def dtype_of(types: Types, traits: Traits, type_: Type) -> str:
    """A literal for `numpy.dtype`, or nothing."""
    try:
        return repr(_described(types, traits, type_))
    except _NoDtypeError:
        return ""


def _described(types: Types, traits: Traits, type_: Type) -> object:
    if type_.is_element or type_.form == "enum":
        return type_.dtype
    if type_.form == "char":
        return "S1"
    if type_.form == "builtin array" and type_.parts[0].form == "char":
        return f"S{type_.extents[-1]}", type_.extents[:-1]
    if type_.form == "builtin array" or type_.template == "::std::array":
        return _described(types, traits, type_.parts[0]), type_.extents
    if type_.form != "class" or not (fields := list(_fields(types, traits, type_, 0))):
        raise _NoDtypeError
    if len({name for name, _, _ in fields}) < len(fields):
        raise _NoDtypeError
    columns = dict(
        zip(("names", "formats", "offsets"), map(list, zip(*fields, strict=True)), strict=True)
    )
    return columns | {"itemsize": types.originals[type_.cpp].get_size()}


def _fields(
    types: Types, traits: Traits, type_: Type, start: int
) -> Iterator[tuple[str, object, int]]:
    record = traits.record(type_.cpp)
    is_special = any(
        (m.is_copy_constructor() or m.is_move_constructor()) and not m.is_default_method()
        for m in record.methods
    )
    if record.is_standard or is_special or traits.destructs(type_) or traits.has_virtuals(type_):
        raise _NoDtypeError
    for cursor, base in record.bases:
        if base.form != "class" or cursor.is_virtual_base() or not clang.is_public(cursor):
            raise _NoDtypeError
        yield from _fields(
            types, traits, base, start + cursor.get_base_offsetof(record.declared) // 8
        )
    for cursor, field in record.fields:
        if (
            cursor.is_bitfield()
            or not clang.is_public(cursor)
            or not cursor.spelling.isidentifier()
        ):
            raise _NoDtypeError
        offset = start + cursor.get_field_offsetof() // 8
        yield names.python_name(cursor.spelling), _described(types, traits, field), offset
