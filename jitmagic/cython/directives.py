"""`# distutils:` lines, as options."""

import re
from typing import Any

from ..errors import OptionError
from ..options import Options, split_words, suggestion

_OPTIONS = {
    "sources": "src",
    "define_macros": "define",
    "libraries": "lib",
    "library_dirs": "library_dir",
    "runtime_library_dirs": "library_dir",
    "include_dirs": "include",
    "extra_objects": "link_args",
    "extra_compile_args": "compile_args",
    "extra_link_args": "link_args",
}
_OTHERS = ("language", "undef_macros", "name", "depends", "export_symbols", "np_pythran")


def applied(options: Options, source: str) -> Options:
    header = re.match(r"(?:[ \t]*(?:#.*)?\n)*", source)
    lines = re.findall(
        r"(?m)^[ \t]*#\s*(distutils|cython):\s*(\w+)\s*=(.*)", header[0] if header else ""
    )
    for kind, key, text in lines:
        if key not in (*_OPTIONS, *_OTHERS):
            if kind == "cython":
                continue
            raise OptionError(
                f"unknown '# distutils: {key}'{suggestion(key, [*_OPTIONS, *_OTHERS])}"
            )
        words = _words(text.strip(), f"the line '# distutils: {key}'")
        changes: dict[str, Any] = {}
        if key == "language":
            changes["cplus"] = options.cplus or [word.lower() for word in words] == ["c++"]
        elif key == "undef_macros":
            changes["compile_args"] = [f"-U{word}" for word in words]
        elif key in _OPTIONS:
            name = _OPTIONS[key]
            repeats = "_args" in key  # as -Xlinker does
            changes[name] = [w for w in words if repeats or w not in getattr(options, name)]
        options = options.merged(changes, f"# distutils: {key}")
    return options


def _words(text: str, origin: str) -> list[str]:
    if text.startswith("[") and text.endswith("]"):
        items = re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", text[1:-1])
        return [item.strip().strip("\"'") for item in items if item.strip()]
    return split_words(text, origin)
