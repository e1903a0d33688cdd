// Knows each block of memory that cells allocate, so that any address can be traced to its block.
// It takes no lock: C++ allocates on any thread, and a crash may abandon it at any time.
#pragma once

#include <sys/mman.h>

#define WORD sizeof(void*)
#define GRANULE 16
#define PAGE 4096
#define ZONE (1UL << 28)
#define ZONES (1UL << 20)
#define SMALL_BLOCK 1024
#define LONG_RESTING (1 << 14)

// One for each granule. It is zero unless a block starts there.
typedef uint16_t Mark;
enum {
    WORDS = 0x3ff,     // the block's size; all ones if it runs into the next page
    WATCHED = 0x400,   // Python refers to it
    OWNED = 0x800,     // it is the value of an Instance that owns it
    FREED = 0x1000,    // by C++; it stays while it rests, and until Python lets go
    SEEN = 0x2000,     // by the walk in progress
    PYTHONS = 0x4000,  // it is a PythonOwner
    PADDED = 0x8000,   // for --debug; its last word has the size that was asked for
};

typedef struct {
    char *start, *end;
} Block;

// Only the parts that are written take memory.
typedef struct {
    Block entering[ZONE / PAGE];  // the block that runs into each page from below
    Mark marks[ZONE / GRANULE];
} Zone;

static Zone** zones;
static PyObject* watch_counts;  // a dict, by each watched block's start

static void* reserve(size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
#ifdef MADV_NOHUGEPAGE
    if (memory != MAP_FAILED) madvise(memory, size, MADV_NOHUGEPAGE);
#endif
    return memory == MAP_FAILED ? NULL : memory;
}

static inline Zone* zone_of(const void* address) {
    uintptr_t number = (uintptr_t)address / ZONE;
    return number < ZONES ? __atomic_load_n(&zones[number], __ATOMIC_ACQUIRE) : NULL;
}

COLD Zone* new_zone(const void* address) {
    uintptr_t number = (uintptr_t)address / ZONE;
    Zone *none = NULL, *zone = number < ZONES ? reserve(sizeof(Zone)) : NULL;
    if (zone && !__atomic_compare_exchange_n(&zones[number], &none, zone, false, __ATOMIC_ACQ_REL,
                                             __ATOMIC_ACQUIRE))
        munmap(zone, sizeof(Zone));
    return zone_of(address);
}

static inline Mark* mark_in(Zone* zone, const void* address) {
    return &zone->marks[(uintptr_t)address % ZONE / GRANULE];
}

static Mark* mark_of(const void* start) { return mark_in(zone_of(start), start); }

static char* next_page(const void* address) { return (char*)((uintptr_t)address | (PAGE - 1)) + 1; }

static Block* entering(const void* page) {
    static Block nowhere;
    Zone* zone = zone_of(page) ?: new_zone(page);
    return zone ? &zone->entering[(uintptr_t)page % ZONE / PAGE] : &nowhere;
}

__attribute__((noinline)) static void cover_pages(Block block, Block with) {
    for (char* page = next_page(block.start); page < block.end; page += PAGE)
        *entering(page) = with;
}

void* jitmagic_allocated(void* memory, size_t size) {
    Zone* zone = zone_of(memory);
    if (!memory || (!zone && !(zone = new_zone(memory)))) return memory;
    Block block = {memory, (char*)memory + size};
    bool crosses = block.end > next_page(memory);
    *mark_in(zone, memory) = crosses ? WORDS : size ? (size + WORD - 1) / WORD : 1;
    if (crosses) cover_pages(block, block);
    return memory;
}

static Block block_at(char* start, Mark mark) {
    if ((mark & WORDS) != WORDS) return (Block){start, start + (mark & WORDS) * WORD};
    Block block = *entering(next_page(start));
    return block.start == start ? block : (Block){start, start};
}

// Its start is null if the address is in none.
static Block block_around(char* address) {
    Zone* zone = zone_of(address);
    if (!zone) return (Block){0};
    char* start = address - (uintptr_t)address % GRANULE;
    Block block = zone->entering[(uintptr_t)address % ZONE / PAGE];
    if (address < block.end) return block;
    Mark* mark = mark_in(zone, start);
    while (!*mark && (uintptr_t)start % PAGE) {
        uint64_t four = 1;
        if ((uintptr_t)start % PAGE > 4 * GRANULE) memcpy(&four, mark - 4, sizeof four);
        mark -= four ? 1 : 4, start -= four ? GRANULE : 4 * GRANULE;
    }
    block = block_at(start, *mark);
    return address < block.end ? block : (Block){0};
}

static void forget_untracked(void* memory);

static void unmark(char* start) {
    Mark* mark = mark_of(start);
    if ((*mark & WORDS) == WORDS) cover_pages(block_at(start, *mark), (Block){0});
    *mark = 0;
}

static void free_now(char* start) {
    if (start) unmark(start), free(start);
}

static void free_resting_large(void) {
    char* start = me->resting_large;
    me->resting_large = NULL;
    free_now(start);
}

static void free_resting(Thread* thread) {
    free_resting_large();
    for (int i = 0; i < RESTING_BLOCKS; i++) free_now(thread->resting[i]);
}

// Under --debug, a use of any block that was freed lately can be seen.
COLD void rest_long(char* start, size_t size) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Block* resting;
    static size_t first, count, bytes;
    pthread_mutex_lock(&lock);
    resting = resting ?: reserve(LONG_RESTING * sizeof(Block));
    resting[(first + count++) % LONG_RESTING] = (Block){start, start + size};
    for (bytes += size; count == LONG_RESTING || (bytes > 1 << 28 && count > 1); first++, count--) {
        Block oldest = resting[first % LONG_RESTING];
        bytes -= oldest.end - oldest.start;
        free_now(oldest.start);
    }
    pthread_mutex_unlock(&lock);
}

// The allocator cannot survive a second free. So a block rests for a while, where that is seen.
static inline void rest(char* start, Mark mark, size_t size) {
    if (mark & PADDED) return rest_long(start, size);
    bool is_small = size <= SMALL_BLOCK;
    void** place = is_small ? &me->resting[me->rested++ % RESTING_BLOCKS] : &me->resting_large;
    char* earlier = *place;
    *place = start;
    free_now(earlier);
}

COLD void check_foreign(char* memory) {
    bool is_local = memory > (char*)&memory && memory < me->stack_top;
    if (is_local || ((uintptr_t)memory % GRANULE && block_around(memory).start))
        fail_or_abort("bad free", "");
}

size_t jitmagic_freeing(void* memory, bool may_wait) {
    if (!memory) return 0;
    Zone* zone = (uintptr_t)memory % GRANULE ? NULL : zone_of(memory);
    Mark *place = zone ? mark_in(zone, memory) : NULL, mark = place ? *place : 0;
    if (!mark && current) check_foreign(memory);
    if (!mark) return forget_untracked(memory), 0;
    if (mark & FREED) fail_or_abort("double free", "");
    size_t size = Py_MAX(block_at(memory, mark).end - (char*)memory, 1);
    while (mark & (WATCHED | OWNED))
        if (__atomic_compare_exchange_n(place, &mark, mark | FREED, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            return size;
    if (!current || !(may_wait || mark & PADDED)) return unmark(memory), 0;
    *place = mark | FREED;
    return rest(memory, mark, size), size;
}

void* jitmagic_allocated_padded(void* memory, size_t size, size_t spare) {
    if (!jitmagic_allocated(memory, size + spare) || !zone_of(memory)) return memory;
    *mark_of(memory) |= PADDED;
    ((size_t*)block_at(memory, *mark_of(memory)).end)[-1] = size;
    return memory;
}

static void set_flag(char* start, Mark flag) {
    __atomic_or_fetch(mark_of(start), flag, __ATOMIC_ACQ_REL);
}

// The last of Python's holds on a freed block frees it.
static void clear_flag(char* start, Mark flag) {
    Mark mark = __atomic_and_fetch(mark_of(start), (Mark)~flag, __ATOMIC_ACQ_REL);
    if ((mark & (WATCHED | OWNED | FREED)) == FREED) free_now(start);
}

// Needs the GIL. `change` is 1 or -1.
static void count_watcher(char* start, long change) {
    PyObject *key = PyLong_FromVoidPtr(start), *old = PyDict_GetItem(watch_counts, key);
    long count = (old ? PyLong_AsLong(old) : 0) + change;
    PyObject* new = PyLong_FromLong(count);
    if (count ? PyDict_SetItem(watch_counts, key, new) : PyDict_DelItem(watch_counts, key))
        Py_FatalError("no memory is left to watch a block");
    Py_DECREF(key);
    Py_DECREF(new);
    (count ? set_flag : clear_flag)(start, WATCHED);
}
