// For --debug. The compiler calls these before each read and write through a pointer.
#pragma once

// The arrays that the call in progress was given. Its threads read this too.
static Block given_arrays[16];
static volatile size_t given_array_count;

COLD void note_given(const PyArrayObject* array) {
    char* start = PyArray_DATA((PyArrayObject*)array);
    if (PyArray_ISONESEGMENT((PyArrayObject*)array) &&
        given_array_count < Py_ARRAY_LENGTH(given_arrays))
        given_arrays[given_array_count++] =
            (Block){start, start + PyArray_NBYTES((PyArrayObject*)array)};
}

static size_t exact_size(Block block) { return ((size_t*)block.end)[-1]; }

static bool is_given(const char* at, size_t size) {
    for (size_t i = 0; i < given_array_count; i++)
        if (given_arrays[i].start <= at && at + size <= given_arrays[i].end) return true;
    return false;
}

static void check_access(char* at, size_t size, const char* verb) {
    if (at < (char*)PAGE) fail_or_abort("null", "");
    Block block = block_around(at);
    Mark mark = block.start ? *mark_of(block.start) : 0;
    if (mark & FREED) fail_or_abort("access", "%s memory that was freed", verb);
    if (mark & PADDED && at + size > block.start + exact_size(block))
        fail_or_abort("access", "%s past the end of an allocation of %zu bytes, at byte %zu", verb,
                      exact_size(block), Py_MAX((size_t)(at - block.start), exact_size(block)));
    if (block.start) return;
    char* next = at + WORD - (uintptr_t)at % WORD;
    if ((uintptr_t)next % GRANULE == 0 && zone_of(next) && *mark_of(next) & PADDED)
        fail_or_abort("access", "%s before the start of an allocation", verb);
    for (size_t i = 0; i < given_array_count && !is_given(at, size); i++) {
        Block array = given_arrays[i];
        if (array.start - WORD <= at && at < array.end + WORD)
            fail_or_abort("access", "%s %s an array of %zu bytes that it was given", verb,
                          at < array.start ? "before the start of" : "past the end of",
                          (size_t)(array.end - array.start));
    }
}

void jitmagic_access(void* at, size_t size, bool writes) {
    if (size && armed_frame()) check_access(at, size, writes ? "wrote" : "read");
}
