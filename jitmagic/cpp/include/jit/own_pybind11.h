// Precompiled for a cell that has its own PYBIND11_MODULE.
//
// This text is part of the name of pybind11's registry of types. Each load overwrites it in its own
// copy of the binary, so that running the cell again can bind the same types again.
#define PYBIND11_COMPILER_TYPE "_jitmagic_load_0000000000000000"
#include <pybind11/pybind11.h>
