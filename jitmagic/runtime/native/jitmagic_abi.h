// What a cell's glue and the runtime know of each other. It needs nothing of Python's.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "jitmagic_system.h"

#define JITMAGIC_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// All that the runtime calls has this form. Each argument is the address of a C++ value.
typedef void (*jitmagic_thunk)(void* callee, void** arguments, void* result);

// Runs a thunk. If that throws, it calls jitmagic_thrown and returns false.
typedef bool (*jitmagic_catcher)(void* callee, void** arguments, void* result, jitmagic_thunk);

// The same as jit::detail::Owner: something that lives until its last user drops it.
typedef struct jitmagic_owner {
    long users;
    void (*destroy)(struct jitmagic_owner*);
} jitmagic_owner;

// How a Python object holds a C++ one.
typedef struct {
    void* value;
    void* owner;  // null when C++ owns the value
    void (*release)(void* owner);
    bool shared;  // `owner` is a std::shared_ptr<const void>
} jitmagic_holder;

// What a library type is built from: a block of elements, or parts that come one by one.
typedef struct {
    size_t count;
    void* data;
    const ptrdiff_t *shape, *strides;  // the strides count bytes
    size_t choice;                     // which of a variant's types the one part has
    jitmagic_holder* holder;           // of the object that a shared_ptr is to share
    jitmagic_owner* python;  // a callable; `data` and `thunk` reach it directly, if it is C++'s
    jitmagic_thunk thunk;
    bool built;
} jitmagic_source;

// What a library type is taken apart into.
typedef struct jitmagic_sink jitmagic_sink;

// The next part, or null if it does not fit. It lasts until the next one of the same type.
JITMAGIC_API void* jitmagic_next(jitmagic_source* source);

JITMAGIC_API bool jitmagic_may_move(const jitmagic_sink* sink);
JITMAGIC_API bool jitmagic_put(jitmagic_sink* sink, size_t part, const void* value);
// Takes over one use of `owner`. With none, the data stays C++'s.
JITMAGIC_API void jitmagic_put_block(jitmagic_sink* sink, const void* data, const ptrdiff_t* shape,
                                     jitmagic_owner* owner);
JITMAGIC_API void jitmagic_put_holder(jitmagic_sink* sink, jitmagic_holder holder);
JITMAGIC_API void jitmagic_put_python(jitmagic_sink* sink, void* new_reference);

// Calls Python, and has `take` move the answer into `result`. Returns the exception, if any.
JITMAGIC_API jitmagic_owner* jitmagic_call_back(jitmagic_owner* callable, size_t signature,
                                                void** arguments, jitmagic_thunk take,
                                                void* result);

// `exception` is one that came from Python; any other has a kind and a text.
JITMAGIC_API void jitmagic_thrown(const char* kind, const char* text, jitmagic_owner* exception);

// What was thrown, if its class may be bound. It follows jitmagic_thrown.
typedef struct {
    const char* type_name;
    void* address;
    jitmagic_owner* owner;
} jitmagic_object;
JITMAGIC_API void jitmagic_thrown_object(jitmagic_object object);

// The Python callable behind the function pointer that this thread has just called.
JITMAGIC_API jitmagic_owner* jitmagic_called(void);
// For the destructor of a class whose virtual functions Python overrides.
JITMAGIC_API void jitmagic_destroying(void* object);

// Returns `memory`, which may be null.
JITMAGIC_API void* jitmagic_allocated(void* memory, size_t size);
// Returns 0 if the block may be freed. If Python refers to it, this returns its size, and the
// runtime frees it later.
JITMAGIC_API size_t jitmagic_freeing(void* memory, bool may_wait);

// For --debug: an allocation of `size` bytes with `spare` after it, and each use of a pointer.
JITMAGIC_API void* jitmagic_allocated_padded(void* memory, size_t size, size_t spare);
JITMAGIC_API void jitmagic_access(void* at, size_t size, bool writes);

// No call is abandoned between these two, except in a wait if that is allowed.
JITMAGIC_API void* jitmagic_pause(bool may_end_wait);
JITMAGIC_API void jitmagic_resume(void* paused);

// An abandoned call releases its locks, and lets its unfinished statics be initialised again.
JITMAGIC_API void jitmagic_locked(void* lock, bool (*release)(void*));
JITMAGIC_API void jitmagic_initialising(void* guard, void (*abort)(void*));
JITMAGIC_API void jitmagic_unlocked(void* lock);

// A call that other threads can take a share in. A share gives false if it was abandoned.
typedef struct {
    void* job;
    const void* library;
} jitmagic_call;
JITMAGIC_API jitmagic_call jitmagic_this_call(void);
JITMAGIC_API bool jitmagic_share(jitmagic_call, void* member, size_t gap, void (*)(void*), void*);
JITMAGIC_API void* jitmagic_member(void);

// For std::terminate. `take_exception` calls jitmagic_thrown, if there is an exception.
JITMAGIC_API void jitmagic_terminate(bool (*take_exception)(void));
JITMAGIC_API void jitmagic_replaced_terminate(void (*handler)(void));

// The exception that last passed through a cell's code, and where.
typedef struct {
    void *exception, *at;
} jitmagic_unwinding;
JITMAGIC_API jitmagic_unwinding* jitmagic_unwound(void);

#ifdef __cplusplus
}
#endif
