// Queues what cells print, and hands it to Python in order.
#pragma once

#include <wchar.h>

#define CHUNK_SIZE (64 << 10)
#define FLUSH_BURST 100.0
#define FLUSHES_PER_SECOND 20.0
#define LATE_S 0.05
#define CUT_OFF 0  // in place of a stream's number

typedef struct Chunk {
    struct Chunk* next;
    int stream;
    size_t size;
    char data[];
} Chunk;

static struct {
    pthread_mutex_t lock;
    Chunk *first, *last;
    size_t queued, written, limit;
    bool draining;
    double flushes, flushes_counted_at;
} output = {PTHREAD_MUTEX_INITIALIZER, .limit = SIZE_MAX};

static void forget_output(void) {
    output.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    output.first = output.last = NULL;
    output.draining = false;
}

static void enqueue(int stream, const char* data, size_t size) {
    Chunk* chunk = output.last;
    if (!chunk || chunk->stream != stream || chunk->size + size > CHUNK_SIZE) {
        if (!(chunk = malloc(sizeof(Chunk) + Py_MAX(size, CHUNK_SIZE)))) return;
        *chunk = (Chunk){.stream = stream};
        output.last = *(output.last ? &output.last->next : &output.first) = chunk;
    }
    memcpy(chunk->data + chunk->size, data, size);
    chunk->size += size;
    output.queued += size;
    output_pending = true;
}

COLD PyObject* take_output(PyObject* self, PyObject* unused) {
    pthread_mutex_lock(&output.lock);
    Chunk* chunk = output.first;
    output.first = output.last = NULL;
    output.queued = 0;
    pthread_mutex_unlock(&output.lock);
    PyObject* chunks = PyList_New(0);
    for (Chunk* next; chunks && chunk; chunk = next) {
        PyObject* item = Py_BuildValue("iy#", chunk->stream, chunk->data, (Py_ssize_t)chunk->size);
        if (!item || PyList_Append(chunks, item)) Py_CLEAR(chunks);
        Py_XDECREF(item);
        next = chunk->next;
        free(chunk);
    }
    return chunks;
}

COLD PyObject* limit_output(PyObject* self, PyObject* limit) {
    output.limit = limit == Py_None ? SIZE_MAX : PyLong_AsSize_t(limit);
    output.written = 0;
    output.flushes = FLUSH_BURST;
    Py_RETURN_NONE;
}

// Needs the GIL.
static void deliver_output(bool flush) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    // An interrupt belongs to the code that printed, and must not cost it its output.
    bool interrupted = PyErr_CheckSignals() && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
    PyErr_Clear();
    Py_XDECREF(PyObject_CallMethod(jitmagic_hooks, "deliver_output", "i", flush));
    if (interrupted || PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    PyErr_Restore(type, error, traceback);
}

static void end_call_output(void) {
    output_pending = current != NULL;
    if (me->has_late_output) me->has_late_output = false, tick_after(0);
    deliver_output(false);
    if (!current) output.written = 0;
}

// Serves threads that Python does not know, and lives only while they print.
COLD void* drain(void* unused) {
    for (bool more = true; more;) {
        nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
        pthread_mutex_lock(&output.lock);
        more = output.draining = output.first && Py_IsInitialized();
        pthread_mutex_unlock(&output.lock);
        if (more) {
            PyGILState_STATE gil = PyGILState_Ensure();
            Py_XDECREF(PyObject_CallMethod(jitmagic_hooks, "deliver_threads_output", NULL));
            PyErr_Clear();
            PyGILState_Release(gil);
        }
    }
    return NULL;
}

// Each flush is a message to the browser, so they are rationed.
static bool may_flush(void) {
    double time = now();
    double earned = (time - output.flushes_counted_at) * FLUSHES_PER_SECOND;
    output.flushes = Py_MIN(FLUSH_BURST, output.flushes + earned);
    output.flushes_counted_at = time;
    if (output.flushes < 1) return false;
    output.flushes--;
    return true;
}

static void deliver_from_cell(bool flush) {
    Frame* frame = jitmagic_pause(false);
    PyGILState_STATE gil = PyGILState_Ensure();
    deliver_output(flush);
    resume(frame, gil);
}

// A call that keeps the GIL would otherwise hold its last lines back until it returns.
COLD void show_late_output(bool is_safe) {
    if (!is_safe) return tick_after(LATE_S / 10);
    me->has_late_output = false;
    deliver_from_cell(true);
}

// Output has been queued. A whole line is shown, as it is on a terminal, and so is a flush.
static void pass_on(bool is_wanted) {
    bool known = PyGILState_GetThisThreadState() != NULL;
    Frame* frame = armed_frame();
    // Such a call delivers when it returns. Other code gives no later chance to keep order.
    bool is_bound = frame && frame->library->convert;
    pthread_mutex_lock(&output.lock);
    bool flush = known && ((is_wanted && may_flush()) || output.written > output.limit);
    bool deliver = known && (flush || !is_bound || output.queued > 16 * CHUNK_SIZE);
    bool keeps_gil = is_bound && PyGILState_Check();
    pthread_t thread;
    if (!deliver && !output.draining && !keeps_gil &&
        (output.draining = pthread_create(&thread, NULL, drain, NULL) == 0))
        pthread_detach(thread);
    pthread_mutex_unlock(&output.lock);
    if (keeps_gil && !flush && !me->has_late_output && !me->doomed)
        me->has_late_output = true, tick_after(LATE_S);
    if (deliver) deliver_from_cell(flush);
}

JITMAGIC_API void jitmagic_flush(void) {
    if (Py_IsInitialized() && output.written <= output.limit) require_stack(), pass_on(true);
}

JITMAGIC_API void jitmagic_write(int stream, const char* data, size_t size) {
    if (!Py_IsInitialized()) {  // a static destructor, at exit
        fwrite(data, 1, size, stream == 1 ? stdout : stderr);
        return;
    }
    require_stack();
    stop_if_due();
    // A bad pointer must fault now, while no lock is held.
    for (size_t i = 0; i < size; i += 4096) (void)((const volatile char*)data)[i];
    if (!size || output.written > output.limit) return;
    (void)((const volatile char*)data)[size - 1];

    pthread_mutex_lock(&output.lock);
    if (output.written <= output.limit) {
        size_t kept = Py_MIN(size, output.limit - output.written);
        enqueue(stream, data, kept);
        if (kept < size) enqueue(CUT_OFF, "", 0);
        output.written += size;
    }
    pthread_mutex_unlock(&output.lock);
    pass_on(data[size - 1] == '\n');
}

JITMAGIC_API void jitmagic_write_wide(int stream, const wchar_t* text, size_t size) {
    for (const wchar_t* end = text + size; text < end; text++) {
        uint32_t code = *text, more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        char bytes[4] = {more ? (0xff80 >> more) | code >> 6 * more : code};
        for (uint32_t i = 1; i <= more; i++) bytes[i] = 0x80 | (code >> 6 * (more - i) & 0x3f);
        jitmagic_write(stream, bytes, more + 1);
    }
}
