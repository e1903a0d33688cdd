"""Cython's helpers that use no module's state. The shared module has them, for all cells."""

import re

# Cython writes each of the helpers into the module that it makes of this.
SAMPLE = """
from cpython.type cimport type
def sample(int a, long b, unsigned c, size_t d, long long e, double[:] f, object[double] g): pass
"""
_NAMES = r"""
    __Pyx_(?:Import(?:FromPxd|Function|Type|VoidPtr)_\d\w*|check_binary_version|copy_spec_to_module
      |_PyCode_New|BufFmt_\w+
      |NonPyLong___Pyx_PyLong_As_(?:int|long|unsigned_int|size_t|PY_LONG_LONG))
    |__pyx_(?:bisect_code_objects|_find_code_object|_insert_code_object)
"""
_HEAD = re.compile(
    rf"(?mx) ^static\ (?:CYTHON_\w+\ )* (?P<head>[\w\ *]*? \b(?:{_NAMES}) \([^;{{]*) (?P<end>[;{{])"
)
_VISIBLE = '__attribute__((visibility("default")))'


def exported(code: str) -> str:
    return _HEAD.sub(rf"{_VISIBLE} \g<head>\g<end>", code)


def imported(code: str) -> str:
    parts, position = [], 0
    for found in _HEAD.finditer(code):
        parts += [code[position : found.start()], f"JITMAGIC_EXTERN_C {_VISIBLE} {found['head']};"]
        position = code.index("\n}", found.end()) + 2 if found["end"] == "{" else found.end()
    return "".join([*parts, code[position:]])
