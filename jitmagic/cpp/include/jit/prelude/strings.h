// The fourth tier.
#ifndef JIT_PRELUDE_STRINGS
#define JIT_PRELUDE_STRINGS

#include "containers.h"

#include <random>
#include <stdexcept>
#include <string>
#include <string_view>

#endif
