// What Cython's generated code knows of the runtime.
#pragma once

#include <setjmp.h>
#include <stdbool.h>

#ifdef __cplusplus
#define JITMAGIC_EXTERN_C extern "C"
extern "C" {
#else
#define JITMAGIC_EXTERN_C extern
#endif
#pragma GCC visibility push(default)

typedef struct {
    void* room[16];
    sigjmp_buf jump;
} jitmagic_frame;

// The last two give false if the call is not to be made, or has failed with an exception.
sigjmp_buf* jitmagic_enter(jitmagic_frame*);
bool jitmagic_arm(jitmagic_frame*);
bool jitmagic_leave(jitmagic_frame*);

// Gives -1, with an exception, if the stop button is meant for this thread.
int jitmagic_check_stop(void);
extern volatile int jitmagic_interrupted;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

// The result is an object, or a number for which -1 means an error.
#define JITMAGIC_GUARDED(result, call)                                                             \
    do {                                                                                           \
        jitmagic_frame jit_frame;                                                                  \
        if (!sigsetjmp(*jitmagic_enter(&jit_frame), 0) && jitmagic_arm(&jit_frame)) result = call; \
        if (!jitmagic_leave(&jit_frame))                                                           \
            result = (__typeof__(result))(__builtin_classify_type(result) == 5 ? 0L : -1L);        \
    } while (0)
