"""Gives the loop of each `@cython.ufunc` a second copy for contiguous arrays, to be vectorised."""

import re

_LOOP = re.compile(r"(?s)\nstatic void (?P<name>\w+_ufunc_def\w*)(?P<rest>\([^;{]*\) \{.*?\n\}\n)")
_ELEMENT = re.compile(r"(?m)^  (.*)__pyx_v_cast_(?:in|out)_\d+")
_CHOICE = """
static void {name}(char **data, npy_intp const *size, npy_intp const *steps, void *more) {{
    static const npy_intp packed[] = {{{sizes}}};
    if (memcmp(steps, packed, sizeof packed)) {name}_body(data, size, steps, more);
    else {name}_body(data, size, packed, more);
}}
"""


def with_contiguous_loops(code: str) -> str:
    def doubled(loop: re.Match[str]) -> str:
        name, rest = loop["name"], loop["rest"]
        sizes = ", ".join(
            f"sizeof({type_})" for type_ in _ELEMENT.findall(rest.partition("[0]")[0])
        )
        body = f"\n__attribute__((always_inline)) static inline void {name}_body{rest}"
        return body + _CHOICE.format(name=name, sizes=sizes)

    return _LOOP.sub(doubled, code)
