// A container can destroy an element and free nothing. Its header then calls this.
#pragma once

#include <stddef.h>

extern "C" {
__attribute__((visibility("default"))) extern size_t jitmagic_borrowers;
__attribute__((visibility("default"))) void jitmagic_destroyed(const volatile void*, size_t);
}

#define JIT_DESTROYING(address, type)                                                      \
    (!std::is_trivially_destructible<type>::value && !__builtin_is_constant_evaluated() && \
             jitmagic_borrowers                                                            \
         ? jitmagic_destroyed(address, sizeof(type))                                       \
         : void())
