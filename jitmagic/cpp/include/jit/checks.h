// Checked indexing. The standard containers' headers include this, so it includes none of them.
#pragma once

#include <stddef.h>

#if __cplusplus >= 201103L
#include <type_traits>
#endif

#if __cplusplus >= 201402L
#define JIT_INLINE __attribute__((always_inline)) constexpr
#else
#define JIT_INLINE __attribute__((always_inline)) inline
#endif
#define JIT_CALLER const char *__file = __builtin_FILE(), int __line = __builtin_LINE()

#define JIT_THROWS extern "C" __attribute__((noreturn, cold, visibility("hidden")))

// `axis` is -1 where there is only one.
JIT_THROWS void jit_bad_index(ptrdiff_t __i, size_t __size, int __axis, const char*, int);
JIT_THROWS void jit_empty_container(const char* __method, const char*, int);

namespace jit {
namespace detail {

// An index, with the place where it was written.
struct Subscript {
    JIT_INLINE Subscript(size_t __i, JIT_CALLER)
        : _value(__i), _file(__file), _line(__line), _slack(0) {}
#if __cplusplus >= 201103L
    template <class _Ip, typename std::enable_if<std::is_class<_Ip>::value &&
                                                     std::is_convertible<const _Ip&, size_t>::value,
                                                 int>::type = 0>
    JIT_INLINE Subscript(const _Ip& __i, JIT_CALLER)
        : _value(__i), _file(__file), _line(__line), _slack(0) {}
#endif

    // A string lets its terminator be read, which is a `__spare` of 1.
    JIT_INLINE size_t _below(size_t __size, int __axis = -1, int __spare = 0) const {
        if (_slack >= 0 && __builtin_expect(_value >= __size + (_slack | __spare), 0))
            jit_bad_index(_value, __size, __axis, _file, _line);
        return _value;
    }

    size_t _value;
    const char* _file;
    int _line;
    int _slack;  // how far past the last element it may go; -1 if it needs no check
};

// reader/subscripts.py puts calls of these three around indices in the cell's text.

// For an index of a built-in array.
JIT_INLINE size_t _within(size_t __size, Subscript __i) { return __i._below(__size); }

// For `&v[n]`, which reads nothing.
JIT_INLINE Subscript _or_end(Subscript __i) { return __i._slack = 1, __i; }

// For an index that was tested before its loop.
JIT_INLINE Subscript _tested(Subscript __i) { return __i._slack = -1, __i; }

}  // namespace detail
}  // namespace jit
