"""The structures of native/descriptions.h, which says what each field means."""

from __future__ import annotations

import enum
from ctypes import Structure, c_bool, c_char, c_int, c_size_t, c_ssize_t, c_void_p, py_object

# fmt: off
Method = enum.IntEnum("Method", (
    "NOTHING", "NUMBER", "CHARACTER", "TEXT", "ENUMERATOR", "BYTES",
    "OBJECT", "OBJECT_POINTER", "NEW_OBJECT", "BLANK", "UNIQUE", "REFERENCE",
    "ELEMENTS", "ARRAY", "BUILTIN_ARRAY",
    "STRING", "BLOCK", "NUMBERS", "PARTS", "OPTIONAL", "VARIANT", "SHARED", "CALLABLE", "FOREIGN",
), start=0)
# fmt: on
Mode = enum.IntEnum("Mode", ("MOVE", "COPY", "BORROW"), start=0)
Write = enum.IntEnum("Write", ("NONE", "CONTENTS", "IF_RESEATED"), start=0)
Level = enum.IntEnum("Level", ("EXACT", "SAME_KIND", "ANY"), start=0)


def _fields(type_: type, names: str) -> list[tuple[str, type]]:
    return [(name, type_) for name in names.split()]


class Library(Structure):
    _fields_ = (
        *_fields(c_void_p, "call convert take_bad_index parallel_level"),
        *_fields(py_object, "sources kinds"),
        *_fields(c_bool, "releases_gil starts_threads"),
    )


class Kind(Structure):
    _fields_ = (
        ("type", py_object),
        *_fields(c_void_p, "library destroy identify"),
        ("is_trivial", c_bool),
        ("upcasts", py_object),
    )


class Layout(Structure):
    _fields_ = (
        ("kind", c_char),
        *_fields(c_int, "item_size ndim"),
        *_fields(c_bool, "writable fortran"),
    )


class Converter(Structure):
    _fields_ = (
        *_fields(c_int, "method mode write"),
        ("size", c_size_t),
        ("layout", Layout),
        *_fields(c_void_p, "shape parts"),
        ("part_count", c_size_t),
        *_fields(c_void_p, "back library kind build split copy move destroy"),
        *_fields(py_object, "type unpack pack check complain write_back"),
        *_fields(c_bool, "needs_unload points"),
    )


class Argument(Structure):
    _fields_ = (("converter", c_void_p), ("offset", c_size_t))


class Overload(Structure):
    _fields_ = (
        *_fields(c_void_p, "library callee thunks"),
        *_fields(c_ssize_t, "count required"),
        *_fields(c_void_p, "arguments result"),
        ("size", c_size_t),
        *_fields(py_object, "names defaults after"),
        *_fields(c_bool, "constructs writes takes"),
    )
