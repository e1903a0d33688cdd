"""Cython's module set-up runs once, and is most of what a small cell gives the optimiser."""

import re

from ..builder.toolchain import Compiler

# Helpers that run only while the module is set up, for a pickle, or on the way to an error.
_SELDOM_RUN = r"""
    __Pyx_(AddTraceback|CreateCodeObjectForTraceback|PyCode_New|check_binary_version|_?Import\w*
      |setup_reduce\w*|PyType_Ready|validate_bases_tuple|[GS]etVtable|MergeVtables|Py3Class\w+
      |CalculateMetaclass|BufFmt_(RaiseExpected|DescribeTypeChar)|Raise(Argtuple|Double|Buffer)\w+
      |WriteUnraisable|_?ArgTypeError|RejectKeywords|CheckUnpickleChecksum|UpdateUnpickledDict)
    |__pyx_(p?[fw]_\w*(_reduce_cython__|_setstate_cython__|__pyx_unpickle_\w+)|CyFunction_init)
    |__pyx_+((bisect|find|insert)_code_objects?|fatalerror)
"""
_HELPERS = re.compile(rf"(?mx) static\ (?!CYTHON_) (?=[\w\ *]+ \b({_SELDOM_RUN}) \()")
_TOP_LEVEL = re.compile(r"(?s)/\*--- Execution code ---\*/.*?/\*--- Wrapped vars code ---\*/")
_EXECUTION = re.compile(r"CYTHON_SMALL_CODE(?= int __pyx_pymod_exec)")


def unoptimised(code: str, compiler: Compiler) -> str:
    """The user's functions keep their optimisation, and so does top-level code that has a loop."""
    attribute = 'optimize("O0")' if compiler.family == "gcc" else "optnone"
    top_level = _TOP_LEVEL.search(code)
    if top_level is None or re.search(r"(?m)^\s*(for|while) \(", top_level[0]):
        code = _EXECUTION.sub("", code)
    code = _HELPERS.sub("static CYTHON_SMALL_CODE ", code)
    return f"#define CYTHON_SMALL_CODE __attribute__((cold, {attribute}))\n{code}"
