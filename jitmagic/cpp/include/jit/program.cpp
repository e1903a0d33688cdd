// Linked into every program. It tells the kernel how the program failed, and keeps the order of
// its output. runtime/program.py is the other side.
#define JIT_PROGRAM
#include <execinfo.h>
#include <fcntl.h>
#include <jitmagic_system.h>
#include <signal.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <exception>
#include <iostream>

#include "bad_index.cpp"

#ifdef __GLIBCXX__
#include <ext/stdio_sync_filebuf.h>
#endif

extern "C" const char __executable_start[] __attribute__((weak));

namespace {

const char* report_path;

// The first failure's cause, its text, and a line with the offsets of its frames.
void report(const char* cause, const char* text) {
    int file = report_path ? open(report_path, O_WRONLY | O_CREAT | O_EXCL, 0600) : -1;
    void* trace[48];
    int depth = file < 0 ? 0 : backtrace(trace, 48);
    char lines[2048];
    int size = std::snprintf(lines, 1100, "%s\n%s\n", cause, text);
    for (int i = 0; i < depth; i++)
        size += std::snprintf(lines + size, 19, " %tx", (char*)trace[i] - __executable_start);
    if (file >= 0 && write(file, lines, size) > 0) close(file);
}

[[noreturn]] void end_with_bad_index(const char* text) {
    report("index", text);
    std::fflush(nullptr);
    std::_Exit(134);  // as after abort()
}

void on_fault(int number, siginfo_t* info, void* context) {
    char *address = static_cast<char*>(info->si_addr), *stack = nullptr, *at = nullptr;
#if defined(JITMAGIC_ELF) && defined(__x86_64__)
    stack = (char*)static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RSP];
    at = (char*)static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
#elif defined(JITMAGIC_ELF) && defined(__aarch64__)
    stack = (char*)static_cast<ucontext_t*>(context)->uc_mcontext.sp;
    at = (char*)static_cast<ucontext_t*>(context)->uc_mcontext.pc;
#endif
    char place[20];
    std::snprintf(place, sizeof place, "%tx", at - __executable_start);
    bool is_addressed = info->si_code > 0 && info->si_code < 0x80;
    report(number == SIGABRT                                        ? "abort"
           : number == SIGFPE                                       ? "division"
           : number == SIGILL                                       ? "trap"
           : is_addressed && address < (char*)(64 << 10)            ? "null"
           : is_addressed && std::abs(address - stack) < (64 << 10) ? "stack"
                                                                    : "memory",
           place);
    raise(number);
}

std::terminate_handler earlier;

void on_terminate() {
    const char* text = jit::detail::latest_bad_index;
    if (*text && !std::current_exception() && std::uncaught_exceptions()) end_with_bad_index(text);
    try {
        if (std::current_exception()) throw;
    } catch (const jit::detail::BadIndex& error) {
        end_with_bad_index(error.what());
    } catch (...) {
    }
    earlier();
}

#ifdef __GLIBC__
// Two pipes would race, so stderr's text goes to the terminal, between bytes that UTF-8 never has.
ssize_t write_marked(void* terminal, const char* data, size_t size) {
    char marked[4096] = {'\xfe'};
    for (size_t done = 0, part; done < size; done += part) {
        part = size - done < sizeof marked - 2 ? size - done : sizeof marked - 2;
        std::memcpy(marked + 1, data + done, part);
        marked[part + 1] = '\xff';
        if (write((long)terminal, marked, part + 2) < 0) return done;
    }
    return size;
}

void keep_order() {
    stderr = fopencookie((void*)(long)dup(1), "w", {nullptr, write_marked});
    stderr->_fileno = 2;
    std::setvbuf(stderr, nullptr, _IONBF, 0);
#ifdef __GLIBCXX__
    static std::ios_base::Init streams;
    auto* buffer = new __gnu_cxx::stdio_sync_filebuf<char>(stderr);
    std::cerr.rdbuf(buffer), std::clog.rdbuf(buffer);
#endif
}
#else
void keep_order() {}
#endif

[[gnu::constructor(101)]] void prepare() {
    if (!(report_path = std::getenv("JIT_REPORT_FILE"))) return;
    void* first;
    backtrace(&first, 1);  // its first use loads a library, which a handler may not do
    earlier = std::set_terminate(on_terminate);
    keep_order();
    alignas(16) static char signal_stack[64 << 10];
    stack_t stack = {};
    stack.ss_sp = signal_stack, stack.ss_size = sizeof signal_stack;
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
        sigaction(number, &action, nullptr);
}

#ifdef __CUDACC__
// A launch that fails, as each does with no GPU, says nothing unless the program asks.
int after_the_device(int status) {
    cudaError_t error = cudaGetLastError();
    if (!error) error = cudaDeviceSynchronize();
    if (status || !error) return status;
    int count = 0;
    bool has_gpu = !cudaGetDeviceCount(&count) && count;
    std::fflush(stdout);
    std::fprintf(stderr, "%s: %s\n",
                 has_gpu ? "CUDA error" : "this program needs a CUDA GPU, and there is none",
                 cudaGetErrorString(error));
    return 1;
}
#else
int after_the_device(int status) { return status; }
#endif

}  // namespace

// Destructors run only for an exception that is caught.
#ifdef JITMAGIC_WRAPS
extern "C" int __real_main(int, char**, char**);

extern "C" int __wrap_main(int count, char** words, char** environment) try {
    return after_the_device(__real_main(count, words, environment));
} catch (const jit::detail::BadIndex& error) {
    end_with_bad_index(error.what());
}
#endif
