// Precompiled for a cell that has its own PYBIND11_MODULE.
#include <pybind11/pybind11.h>
