// The third tier.
#ifndef JIT_PRELUDE_CONTAINERS
#define JIT_PRELUDE_CONTAINERS

#include "sequences.h"

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <queue>
#include <set>
#include <stack>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#endif
