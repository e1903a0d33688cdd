"""Puts the runtime's guard around the functions through which Python enters a Cython cell."""

import re

_CALL = re.compile(r"__pyx_r = \s*(?:#line .*\s*)*(__pyx_pf_\w+\(.*\));")
# A function that sets a jump point is optimised less, so the user's code must stay out of it.
_FUNCTION = re.compile(r"\nstatic (?=[\w *]+\b__pyx_pf_\w+\()")
_GENERATOR = re.compile(r"(?m)static PyObject \*(__pyx_gb_\w+)(\(.*\)) /\* generator body \*/$")
# Cython takes a generator's current exception for a real one, also where Python has left None.
_RESUMING = r"""__attribute__((noinline)) static PyObject *\1_body\2;
static PyObject *\1\2 {
    PyObject *r, **handled = &__pyx_generator->gi_exc_state.exc_value;
    JITMAGIC_GUARDED(r, \1_body(__pyx_generator, __pyx_tstate, __pyx_sent_value));
    if (!r) __pyx_generator->resume_label = -1;
    if (*handled == Py_None) Py_CLEAR(*handled);
    return r;
}
static PyObject *\1_body\2""".replace("\n", " ")


def guarded(code: str) -> str:
    code = code.replace(
        '#include "Python.h"\n', '#include "Python.h"\n#include <jitmagic_cython.h>\n', 1
    )
    code = _FUNCTION.sub("\n__attribute__((noinline)) static ", code)
    return _GENERATOR.sub(_RESUMING, _CALL.sub(r"JITMAGIC_GUARDED(__pyx_r, \1);", code))
