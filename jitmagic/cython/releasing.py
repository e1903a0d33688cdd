"""Lets a Cython cell's module be collected. Left alone, its own C variables would hold it."""

import ctypes
import weakref
from types import ModuleType

from ..runtime.binding.memory import globals
from ..runtime.system import HOST

# Appended to the C. With these two references gone, the module lives only while Python needs it.
_CODE = """
#ifdef __cplusplus
extern "C"
#endif
__attribute__((visibility("default"))) void jit_release(int at_last) {
    if (!at_last) { Py_DECREF(__pyx_m); Py_DECREF(__pyx_mstate_global->__pyx_d); return; }
%s
}
"""


def code(objects: list[str], views: list[str]) -> str:
    """The arguments name the cell's C variables that hold references."""
    lines = [f"    Py_CLEAR({name});" for name in objects]
    lines += [f"    __PYX_XCLEAR_MEMVIEW(&{name}, 1);" for name in views]
    return _CODE % "\n".join(lines)


def release_when_unused(module: ModuleType, library: ctypes.CDLL) -> None:
    is_shared = hasattr(module, "__pyx_capi__")  # other modules can cimport from it
    if HOST.is_elf and hasattr(library, "jit_release") and not is_shared:
        # The collector finalizes all that is garbage, also what a finalizer then saves. It does
        # not track a code object, so that goes only when the module's dict is really cleared.
        witness = compile("", "", "exec")
        weakref.finalize(witness, _finish, library).atexit = False
        vars(module).update(__jit_witness__=witness, __jit_module__=module)
        _release(library, 0)


def _finish(library: ctypes.CDLL) -> None:
    _release(library, 1)
    globals.release(library)


def _release(library: ctypes.CDLL, at_last: int) -> None:
    ctypes.PYFUNCTYPE(None, ctypes.c_int)(("jit_release", library))(at_last)
