// The C library's ways to print and to end the process, as cells get them.
#pragma once
#ifdef JITMAGIC_WRAPS

// Output

static int number_of(FILE* file) { return Py_MAX(number_of_file(file), 0); }

int WRAP(vfprintf)(FILE* file, const char* format, va_list values) {
    if (!number_of(file)) return vfprintf(file, format, values);
    char small[1024], *text = small;
    va_list again;
    va_copy(again, values);
    require_stack();
    int size = vsnprintf(small, sizeof small, format, values);
    if (size >= (int)sizeof small) size = vasprintf(&text, format, again);
    va_end(again);
    if (size < 0) return size;
    jitmagic_write(number_of(file), text, size);
    if (text != small) free(text);
    return size;
}

#define PRINT_TO(file)                                \
    va_list values;                                   \
    va_start(values, format);                         \
    int size = __wrap_vfprintf(file, format, values); \
    va_end(values);                                   \
    return size

int WRAP(printf)(const char* format, ...) { PRINT_TO(__wrap_stdout); }
int WRAP(fprintf)(FILE* file, const char* format, ...) { PRINT_TO(file); }
int WRAP(__printf_chk)(int flag, const char* format, ...) { PRINT_TO(__wrap_stdout); }
int WRAP(__fprintf_chk)(FILE* file, int flag, const char* format, ...) { PRINT_TO(file); }
int WRAP(vprintf)(const char* format, va_list values) {
    return __wrap_vfprintf(__wrap_stdout, format, values);
}
int WRAP(__vfprintf_chk)(FILE* file, int flag, const char* format, va_list values) {
    return __wrap_vfprintf(file, format, values);
}

size_t WRAP(fwrite)(const void* data, size_t size, size_t count, FILE* file) {
    if (!number_of(file)) return fwrite(data, size, count, file);
    jitmagic_write(number_of(file), data, size * count);
    return count;
}

ssize_t WRAP(write)(int descriptor, const void* data, size_t size) {
    if (descriptor != 1 && descriptor != 2) return write(descriptor, data, size);
    jitmagic_write(descriptor, data, size);
    return size;
}

int WRAP(fputs)(const char* text, FILE* file) {
    size_t size = strlen(text);
    return __wrap_fwrite(text, 1, size, file) == size ? 1 : EOF;
}

int WRAP(fputc)(int code, FILE* file) {
    unsigned char byte = code;
    return __wrap_fwrite(&byte, 1, 1, file) ? byte : EOF;
}

int WRAP(putc)(int code, FILE* file) { return __wrap_fputc(code, file); }
int WRAP(putchar)(int code) { return __wrap_fputc(code, __wrap_stdout); }
int WRAP(puts)(const char* text) { return __wrap_printf("%.*s\n", (int)strlen(text), text); }
void WRAP(perror)(const char* text) {
    __wrap_fprintf(__wrap_stderr, "%s%s%s\n", text ? text : "", text && *text ? ": " : "",
                   strerror(errno));
}

int WRAP(fflush)(FILE* file) {
    if (!file || number_of(file)) jitmagic_flush();
    return file && number_of_file(file) >= 0 ? 0 : fflush(file);
}

int WRAP(wprintf)(const wchar_t* format, ...) {
    wchar_t* text = NULL;
    size_t size = 0;
    FILE* file = open_wmemstream(&text, &size);
    va_list values;
    va_start(values, format);
    int count = file ? vfwprintf(file, format, values) : -1;
    va_end(values);
    if (file) fclose(file), jitmagic_write_wide(1, text, size);
    return free(text), count;
}

// Cython's code takes the GIL back when a prange ends: the moment for its threads' output.
JITMAGIC_API void jitmagic_restore_thread(PyThreadState* state) {
    PyEval_RestoreThread(state);
    if (output.first) deliver_output(false);
}

// Ways to end the process

static void fail_on_exit(int status) {
    char detail[16];
    snprintf(detail, sizeof detail, "%d", status);
    if (watched_process == getpid()) fail("exit", detail, 0);  // not in a forked child
}

void WRAP(exit)(int status) { fail_on_exit(status), exit(status); }
void WRAP(_Exit)(int status) { fail_on_exit(status), _Exit(status); }
void WRAP(_exit)(int status) { fail_on_exit(status), _exit(status); }
void WRAP(quick_exit)(int status) { fail_on_exit(status), quick_exit(status); }

void WRAP(__assert_fail)(const char* test, const char* file, unsigned line, const char* function) {
    fail_or_abort("assert", "%s\n%s:%u", test, file, line);
}

void WRAP(__stack_chk_fail)(void) { fail_or_abort("overrun", ""); }

// std::__glibcxx_assert_fail
void WRAP(_ZSt21__glibcxx_assert_failPKciS0_S0_)(const char* file, int line, const char* function,
                                                 const char* test) {
    fail_or_abort("library", "%s", test);
}

// The compiler's checks for undefined behaviour. Each passes its place in the source first.

typedef struct {
    const char* file;
    uint32_t line;
} Place;

#define CHECK(name, cause, text)                                           \
    void WRAP(__ubsan_handle_##name)(const Place* place) {                 \
        fail_or_abort(cause, "%s\n%s:%u", text, place->file, place->line); \
    }

CHECK(missing_return, "return", "")
CHECK(divrem_overflow_abort, "division", "")
CHECK(add_overflow_abort, "undefined", "a signed addition overflowed")
CHECK(sub_overflow_abort, "undefined", "a signed subtraction overflowed")
CHECK(mul_overflow_abort, "undefined", "a signed multiplication overflowed")
CHECK(negate_overflow_abort, "undefined", "a negation overflowed")
CHECK(shift_out_of_bounds_abort, "undefined", "a shift was out of range")

#endif
