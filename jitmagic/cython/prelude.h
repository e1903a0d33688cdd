// Precompiled for Cython's code, which starts the same way.
#define PY_SSIZE_T_CLEAN
#include <Python.h>
