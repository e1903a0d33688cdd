// Standard input, from the notebook's prompt, and the FILEs that cells are linked to.
#pragma once
#ifdef JITMAGIC_WRAPS

#include <stdio_ext.h>

static ssize_t read_input(void* cookie, char* buffer, size_t size) {
    require_stack();
    Frame* frame = jitmagic_pause(false);
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject* data = PyObject_CallMethod(jitmagic_hooks, "read_input", "n", size);
    Py_ssize_t count = data ? PyBytes_GET_SIZE(data) : 0;
    if (data) memcpy(buffer, PyBytes_AS_STRING(data), count), Py_DECREF(data);
    bool interrupted = !data && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
    if (!data) interrupted ? PyErr_Clear() : PyErr_WriteUnraisable(NULL);
    resume(frame, gil);
    if (interrupted && frame) set_crash("interrupt", ""), abandon(frame);
    return count;
}

static ssize_t write_output(void* stream, const char* data, size_t size) {
    return jitmagic_write((intptr_t)stream, data, size), size;
}

// The linker puts these in place of stdin, stdout and stderr.
JITMAGIC_API FILE *__wrap_stdin, *__wrap_stdout, *__wrap_stderr;
static FILE *own_files[3], **const linked_files[] = {&__wrap_stdin, &__wrap_stdout, &__wrap_stderr};

static int number_of_file(const FILE* file) {
    return file == own_files[1] ? 1 : file == own_files[2] ? 2 : file == own_files[0] ? 0 : -1;
}

// A cell starts afresh, with neither an earlier one's unread input nor its end of file.
COLD PyObject* reset_files(PyObject* module, PyObject* unused) {
    cookie_io_functions_t functions = {read_input, write_output};
    for (intptr_t number = 0; number < 3; number++) {
        if (!own_files[number]) {
            own_files[number] = fopencookie((void*)number, number ? "w" : "r", functions);
            __fsetlocking(own_files[number], FSETLOCKING_BYCALLER);  // a call may end inside
            if (number) setvbuf(own_files[number], NULL, _IONBF, 0);
        } else if (*linked_files[number] != own_files[number]) {
            fflush(*linked_files[number]);
        }
        *linked_files[number] = own_files[number];
    }
    __fpurge(__wrap_stdin), clearerr(__wrap_stdin);
    Py_RETURN_NONE;
}

#define SCANS(name)                                        \
    int WRAP(name)(const char* format, ...) {              \
        va_list values;                                    \
        va_start(values, format);                          \
        int count = vfscanf(__wrap_stdin, format, values); \
        va_end(values);                                    \
        return count;                                      \
    }

SCANS(scanf)
SCANS(__isoc99_scanf)
SCANS(__isoc23_scanf)

int WRAP(getchar)(void) { return getc(__wrap_stdin); }

ssize_t WRAP(read)(int descriptor, void* buffer, size_t size) {
    return descriptor ? read(descriptor, buffer, size) : read_input(NULL, buffer, size);
}

int WRAP(fileno)(FILE* file) {
    return number_of_file(file) < 0 ? fileno(file) : number_of_file(file);
}
int WRAP(fclose)(FILE* file) { return number_of_file(file) < 0 ? fclose(file) : 0; }

int WRAP(setvbuf)(FILE* file, char* buffer, int mode, size_t size) {
    return number_of_file(file) < 0 ? setvbuf(file, buffer, mode, size) : 0;
}

// The C library would ruin our FILE for all cells. This holds until the next cell starts.
FILE* WRAP(freopen)(const char* path, const char* mode, FILE* file) {
    int number = number_of_file(file);
    if (number < 0) return freopen(path, mode, file);
    FILE* opened = path ? fopen(path, mode) : file;
    return opened ? *linked_files[number] = opened : NULL;
}
#endif
