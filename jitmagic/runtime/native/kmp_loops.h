// Hands out the iterations of a dynamic loop. LLVM's runtime keeps its counters from one region to
// the next, so after an abandoned loop it would skip iterations.
#pragma once

#define LOOPS_AHEAD 8
#define SCHEDULE(flagged) ((flagged)&0xff)
enum { CHUNKED = 33, STATIC = 34, GUIDED = 36, RUNTIME = 37, ORDERED = 32 };

typedef struct {
    uint64_t round;  // how often it has been used before
    uint64_t taken, turn, finished;
} __attribute__((aligned(64))) Loop;

typedef struct {
    Loop ring[LOOPS_AHEAD];
} Loops;

// One thread's view of them.
typedef struct {
    Loops* loops;
    uint64_t started;
    Loop* loop;
    uint64_t first, step, count, chunk, at;
    bool is_guided;
} Turns;

// It may be abandoned here, as anywhere in the cell.
static void await(const uint64_t* counter, uint64_t value) {
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) != value) {
        sched_yield();
        jitmagic_resume(jitmagic_pause(false));
    }
}

static void begin_loop(Turns* turns, int schedule, uint64_t count, int64_t chunk) {
    int kind = SCHEDULE(schedule) > 64 ? SCHEDULE(schedule) - ORDERED : SCHEDULE(schedule);
    if (kind == RUNTIME) {
        omp_sched_t chosen;
        int size;
        omp_get_schedule(&chosen, &size);
        chunk = size;
        kind = (chosen & 0xff) == omp_sched_dynamic || size > 1 ? CHUNKED : GUIDED;
    }
    turns->loop = &turns->loops->ring[turns->started % LOOPS_AHEAD];
    await(&turns->loop->round, turns->started++ / LOOPS_AHEAD);
    turns->count = count;
    turns->chunk = chunk > 0 ? chunk : 1;
    turns->is_guided = kind >= GUIDED || kind == STATIC;
}

// Gives how many iterations this thread is to do, from `turns->at`.
static uint64_t take(Turns* turns) {
    Loop* loop = turns->loop;
    uint64_t size = turns->chunk, taken = __atomic_load_n(&loop->taken, __ATOMIC_RELAXED);
    uint64_t fair = turns->is_guided && taken < turns->count
                        ? (turns->count - taken) / (2 * omp_get_num_threads())
                        : 0;
    size = fair > size ? fair : size;
    turns->at = __atomic_fetch_add(&loop->taken, size, __ATOMIC_RELAXED);
    if (turns->at < turns->count)
        return size < turns->count - turns->at ? size : turns->count - turns->at;
    if (__atomic_add_fetch(&loop->finished, 1, __ATOMIC_ACQ_REL) == omp_get_num_threads()) {
        loop->taken = loop->turn = loop->finished = 0;
        __atomic_add_fetch(&loop->round, 1, __ATOMIC_RELEASE);
    }
    return 0;
}

static Turns* turns(void) { return member() ? member()->extra : NULL; }

#define DISPATCH(init, next, fini, T, Step)                                               \
    WRAP(void, init, void* place, int thread, int schedule, T low, T high, Step step,     \
         Step chunk) {                                                                    \
        Turns* own = turns();                                                             \
        if (!own) return __real_##init(place, thread, schedule, low, high, step, chunk);  \
        bool is_empty = step > 0 ? high < low : low < high;                               \
        uint64_t span = step > 0 ? (uint64_t)high - low : (uint64_t)low - high;           \
        own->first = low, own->step = step;                                               \
        begin_loop(own, schedule, is_empty ? 0 : span / llabs(step) + 1, chunk);          \
    }                                                                                     \
    WRAP(int, next, void* place, int thread, int* is_last, T* low, T* high, Step* step) { \
        Turns* own = turns();                                                             \
        if (!own) return __real_##next(place, thread, is_last, low, high, step);          \
        uint64_t size = take(own);                                                        \
        if (!size) return 0;                                                              \
        *low = own->first + own->at * own->step, *high = *low + (size - 1) * own->step;   \
        *step = own->step, *is_last = own->at + size == own->count;                       \
        return 1;                                                                         \
    }                                                                                     \
    WRAP(void, fini, void* place, int thread) {                                           \
        Turns* own = turns();                                                             \
        if (!own) return __real_##fini(place, thread);                                    \
        await(&own->loop->turn, own->at);                                                 \
        __atomic_store_n(&own->loop->turn, ++own->at, __ATOMIC_RELEASE);                  \
    }

DISPATCH(__kmpc_dispatch_init_4, __kmpc_dispatch_next_4, __kmpc_dispatch_fini_4, int32_t, int32_t)
DISPATCH(__kmpc_dispatch_init_4u, __kmpc_dispatch_next_4u, __kmpc_dispatch_fini_4u, uint32_t,
         int32_t)
DISPATCH(__kmpc_dispatch_init_8, __kmpc_dispatch_next_8, __kmpc_dispatch_fini_8, int64_t, int64_t)
DISPATCH(__kmpc_dispatch_init_8u, __kmpc_dispatch_next_8u, __kmpc_dispatch_fini_8u, uint64_t,
         int64_t)

WRAP(void, __kmpc_ordered, void* place, int thread) {
    turns() ? await(&turns()->loop->turn, turns()->at) : __real___kmpc_ordered(place, thread);
}

WRAP(void, __kmpc_end_ordered, void* place, int thread) {
    if (!turns()) __real___kmpc_end_ordered(place, thread);
}
