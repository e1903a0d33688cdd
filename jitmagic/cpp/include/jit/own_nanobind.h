// Precompiled for a cell that has its own NB_MODULE.
#include <nanobind/nanobind.h>

// Each load has its own registry of types, so that running the cell again can bind them again.
#undef NB_DOMAIN_STR
#define NB_DOMAIN_STR PyModule_GetName(m)
