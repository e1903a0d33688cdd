// The third tier. It has no <string>, which costs more than all of these.
#ifndef JIT_PRELUDE_CONTAINERS
#define JIT_PRELUDE_CONTAINERS

#include "sequences.h"

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <queue>
#include <set>
#include <stack>
#include <unordered_map>
#include <unordered_set>
#include <variant>

#endif
