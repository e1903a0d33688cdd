"""The structures of native/descriptions.h, which says what each field means."""

import enum
from ctypes import Structure, c_bool, c_char, c_int, c_size_t, c_ssize_t, c_void_p, py_object

# fmt: off
Method = enum.IntEnum("Method", (
    "NOTHING", "NUMBER", "CHARACTER", "TEXT", "ENUMERATOR", "BYTES",
    "OBJECT", "OBJECT_POINTER", "NEW_OBJECT", "BLANK", "UNIQUE", "REFERENCE",
    "ELEMENT", "ELEMENTS", "ARRAY", "BUILTIN_ARRAY",
    "STRING", "BLOCK", "NUMBERS", "PARTS", "OPTIONAL", "VARIANT", "SHARED", "CALLABLE", "FOREIGN",
), start=0)
# fmt: on
Mode = enum.IntEnum("Mode", ("MOVE", "COPY", "BORROW"), start=0)
Write = enum.IntEnum("Write", ("NONE", "CONTENTS", "IF_RESEATED"), start=0)
Level = enum.IntEnum("Level", ("EXACT", "WIDER", "LOSSLESS", "ANY"), start=0)
Territory = enum.IntEnum("Territory", ("NONE", "SHALLOW", "DEEP", "SHARED"), start=0)


def _fields(type_: type, names: str) -> list[tuple[str, type]]:
    return [(name, type_) for name in names.split()]


class Library(Structure):
    _fields_ = (
        *_fields(c_void_p, "call convert"),
        *_fields(py_object, "sources kinds types"),
        *_fields(c_bool, "releases_gil checks_accesses has_variables"),
    )


class Kind(Structure):
    _fields_ = (
        ("type", py_object),
        *_fields(c_void_p, "library destroy identify"),
        ("size", c_size_t),
        *_fields(c_bool, "is_trivial is_flat is_pythons"),
        *_fields(py_object, "aiming upcasts layout hosts"),
    )


class Layout(Structure):
    _fields_ = (
        ("kind", c_char),
        *_fields(c_int, "item_size ndim"),
        *_fields(c_bool, "writable fortran strided"),
        ("record", py_object),
        ("alignment", c_int),
    )


class Converter(Structure):
    _fields_ = (
        *_fields(c_int, "method mode write"),
        ("size", c_size_t),
        ("layout", Layout),
        *_fields(c_void_p, "shape parts"),
        ("part_count", c_size_t),
        *_fields(c_void_p, "back library kind build split copy move destroy"),
        *_fields(py_object, "type unpack pack check complain write_back as_array"),
        *_fields(c_bool, "needs_unload points lends is_flat"),
    )


class Argument(Structure):
    _fields_ = (("converter", c_void_p), ("offset", c_size_t), ("lent", c_bool))


class Overload(Structure):
    _fields_ = (
        *_fields(c_void_p, "library callee thunks"),
        *_fields(c_ssize_t, "count required"),
        *_fields(c_void_p, "arguments result"),
        ("size", c_size_t),
        *_fields(py_object, "names defaults holders overlaps after"),
        *_fields(c_bool, "careful finishes lends moves_pointers makes_holder relinks"),
        *_fields(c_bool, "constructs writes takes"),
    )
