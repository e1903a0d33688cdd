// What a bad index throws. Bound cells and programs each link a copy.
#include <jit/checks.h>

#include <cstdio>
#include <stdexcept>

namespace jit::detail {

// Its text is what went wrong, a newline, and the place.
struct BadIndex : std::out_of_range {
    using std::out_of_range::out_of_range;
};

#ifdef JIT_PROGRAM
// For std::terminate, which may not be told of the exception.
static thread_local char latest_bad_index[1024];
#endif

[[noreturn]] static void throw_bad_index(const char* text) {
#ifdef JIT_PROGRAM
    std::snprintf(latest_bad_index, sizeof latest_bad_index, "%s", text);
#endif
    throw BadIndex(text);
}

}  // namespace jit::detail

extern "C" {

void jit_bad_index(ptrdiff_t index, size_t size, int axis, const char* file, int line) {
    char where[32] = "", text[1024];
    if (axis >= 0) std::snprintf(where, sizeof where, "axis %d with ", axis);
    std::snprintf(text, sizeof text, "index %td is out of range for %ssize %zu\n%s:%d", index,
                  where, size, file, line);
    jit::detail::throw_bad_index(text);
}

void jit_empty_container(const char* method, const char* file, int line) {
    char text[1024];
    std::snprintf(text, sizeof text, "%s() of an empty container\n%s:%d", method, file, line);
    jit::detail::throw_bad_index(text);
}

// The compiler's own check, for the built-in arrays that a macro or a header indexes.
struct OutOfBounds {
    struct Type {
        unsigned short kind, width;  // the lowest bit of `width` is the sign
        char name[1];
    };

    const char* file;
    unsigned line, column;
    const Type *array, *index;
};

[[gnu::weak]] void __ubsan_handle_out_of_bounds_abort(const OutOfBounds* facts, size_t bits) {
    int spare = facts->index->width & 1 ? 64 - (1 << (facts->index->width >> 1)) : 0;
    char text[1024];
    std::snprintf(text, sizeof text, "index %td is out of range for %s\n%s:%u",
                  ptrdiff_t(bits << spare) >> spare, facts->array->name, facts->file, facts->line);
    jit::detail::throw_bad_index(text);
}
}
