// The fifth tier.
#ifndef JIT_PRELUDE_STREAMS
#define JIT_PRELUDE_STREAMS

#include "strings.h"

#include <iomanip>
#include <iostream>
#include <memory>
#include <sstream>

#endif
