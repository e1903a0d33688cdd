// The clean ways to honour the stop button.
#pragma once

extern "C" __attribute__((visibility("default"))) volatile int jitmagic_interrupted;

namespace jit {

// Not a std::exception, so that a handler for errors does not swallow it.
struct interrupt {};

inline bool interrupted() { return jitmagic_interrupted; }

inline void check_interrupt() {
    if (interrupted()) throw interrupt();
}

}  // namespace jit
