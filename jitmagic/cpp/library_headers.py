"""Copies of the standard library's headers that check an index, and report what they destroy.

The library's own checks cannot serve: they give no index, size or line, and its `operator[]` is
`noexcept`, so no destructor would run. The copies change no layout.
"""

import functools
import os
import re
from pathlib import Path

from ..builder.build import Task, Workspace
from ..builder.flags import Flags
from ..builder.toolchain import Compiler
from . import prelude

# Those of libstdc++, and then those that only libc++ has.
_INDEXED = (
    "bits/stl_vector.h", "bits/stl_bvector.h", "bits/stl_deque.h", "bits/basic_string.h",
    "bits/cow_string.h", "bits/stl_stack.h", "bits/stl_queue.h", "array", "span", "string_view",
    "__vector/vector.h", "__vector/vector_bool.h", "vector", "deque", "string",
)  # fmt: skip
_WITH_TERMINATOR = ("bits/basic_string.h", "bits/cow_string.h", "string")
_DESTROYING = (
    "bits/stl_construct.h", "bits/new_allocator.h", "optional",
    "__memory/construct_at.h", "__memory/allocator.h",
)  # fmt: skip
_SUBSCRIPT = re.compile(
    r"operator\[\] ?\(size_type (?P<name>__\w+)\)(?P<const>\s*const\b)?"
    r"(?P<space>\s*)(?:noexcept|\w*_NOEXCEPT)?(?P<more>\s*)(?P<end>[{;])"
)
# `&v.front()` is a common way to write `v.data()`, so only a queue's front is checked.
_NEED_AN_ELEMENT = {
    "bits/stl_vector.h": "back|pop_back",
    "bits/stl_bvector.h": "back|pop_back",
    "bits/basic_string.h": "back|pop_back",
    "bits/stl_deque.h": "front|back|pop_front|pop_back",
    "bits/stl_stack.h": "top|pop",
    "bits/stl_queue.h": "front|back|top|pop",
}
_UP_TO_BODY = r"\(\)((?: const)?\s*)(?:noexcept|\w*_NOEXCEPT)?(\s*\{)"
_WIDE_CONVERSIONS = "#if defined(_GLIBCXX_USE_WCHAR_T) && _GLIBCXX_USE_C99_WCHAR"
_WIDE_LITERAL = re.compile(
    r"(?m)^ +_GLIBCXX_DEFAULT_ABI_TAG.*\n +inline basic_string<(wchar_t|char\d+_t)>\n"
    r' +operator"" ?s\(.*\)\n +\{.*\}$'
)
_DESTRUCTOR_CALL = re.compile(r"(?m)(?:^|(?<=\{))(\s*)([\w.]+)(->|\.)~(\w+)\(\);")


def flags(space: Workspace, compiler: Compiler, checks: bool, reports: bool) -> Flags:
    """With these, the compiler finds the copies first."""
    names = _INDEXED * checks + _DESTROYING * reports
    if not names:
        return Flags()
    make = functools.partial(_copy, compiler, names)
    entry = space.need(Task("library headers", " ".join(names), compiler.key(), make))
    return Flags(defines=("JIT_CHECKED",) * checks, system_dirs=(entry.path, prelude.INCLUDE))


def _copy(compiler: Compiler, names: tuple[str, ...], space: Workspace) -> None:
    home = compiler.standard_headers
    for name in names if home else ():
        if (original := Path(home, name)).is_file():
            space.depend_on([str(original)])
            text = original.read_text(encoding="utf-8")
            changed = _checking(name, text) if name in _INDEXED else _reporting(text)
            if changed != text:
                changed = _without_wide_strings(changed)
                copy = Path(space.output(name))
                copy.parent.mkdir(exist_ok=True)
                copy.write_text(_in_place_of(original, name, changed), encoding="utf-8")


def _checking(name: str, text: str) -> str:
    spare = ", -1, 1" * (name in _WITH_TERMINATOR)

    def checked(found: re.Match[str]) -> str:
        # A library has no instance with this signature, so it must not be left to one.
        head = "operator[] [[__gnu__::__always_inline__]] (::jit::detail::Subscript __jit)"
        check = f" size_type {found['name']} = __jit._below(this->size(){spare});"
        rest = "".join(found.groupdict("")[part] for part in ("const", "space", "more", "end"))
        return head + rest + check * (found["end"] == "{")

    if methods := _NEED_AN_ELEMENT.get(name):
        head = r"\1 [[__gnu__::__always_inline__]] (JIT_CALLER)\2\3"
        check = r' if (this->empty()) jit_empty_container("\1", __file, __line);'
        text = re.sub(rf"(?<![\w:.>])({methods}){_UP_TO_BODY}", head + check, text)
    return _SUBSCRIPT.sub(checked, text)


def _without_wide_strings(text: str) -> str:
    """These wait for the last tier, or GCC would instantiate five kinds of string in each build."""
    is_wanted = "(!defined(JIT_GLUE) || defined(JIT_PRELUDE_EVERYTHING))"
    text = text.replace(_WIDE_CONVERSIONS, f"{_WIDE_CONVERSIONS} && {is_wanted}")
    return _WIDE_LITERAL.sub(rf"#if {is_wanted}\n\g<0>\n#endif", text)


def _reporting(text: str) -> str:
    def reported(found: re.Match[str]) -> str:
        space, value, access, type_ = found.groups()
        address = value if access == "->" else f"__builtin_addressof({value})"
        return f"{space}JIT_DESTROYING({address}, {type_}), {found[0].lstrip()}"

    return _DESTRUCTOR_CALL.sub(reported, text)


def _in_place_of(original: Path, name: str, text: str) -> str:
    # Before C++14, a constexpr function such as an array's operator[] has one statement.
    least = 201402 if name == "array" else 201103
    # Its neighbours were not all copied.
    text = re.sub(
        r'(?m)^(# *include )"(.+)"', rf"\1<{os.path.join(os.path.dirname(name), '')}\2>", text
    )
    needed = "checks.h" if name in _INDEXED else "destruction.h"
    return (
        f"#if __cplusplus < {least}L\n#include_next <{name}>\n#else\n#include <jit/{needed}>\n"
        f'#line 1 "{original}"\n{text}\n#endif\n'
    )
