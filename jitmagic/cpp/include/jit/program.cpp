// Linked into every checked program. It tells the kernel of a bad index that nothing caught.
#include <cstdlib>
#include <exception>

#include "bad_index.cpp"

namespace {

[[noreturn]] void report(const char* text) {
    const char* path = std::getenv("JIT_BAD_INDEX_FILE");
    std::FILE* file = path ? std::fopen(path, "w") : nullptr;
    std::fputs(text, file ? file : stderr);
    std::fflush(nullptr);
    std::_Exit(134);  // as after abort()
}

const std::terminate_handler earlier = std::set_terminate([] {
    if (const char* text = jit::detail::BadIndex::in_flight) report(text);
    earlier();
});

}  // namespace

// Destructors run only for an exception that is caught.
#ifdef __linux__
extern "C" int __real_main(int, char**, char**);

extern "C" int __wrap_main(int count, char** words, char** environment) try {
    return __real_main(count, words, environment);
} catch (const jit::detail::BadIndex& error) {
    report(error.what());
}
#endif
