// Knows each block of memory that cells allocate, so that any address can be traced to its block.
// It takes no lock: C++ allocates on any thread, and a crash may abandon it at any time.
#pragma once

#include <sys/mman.h>

#define WORD sizeof(void*)
#define GRANULE 16
#define PAGE 4096
#define ZONE (1UL << 28)
#define ZONES (1UL << 20)

// One for each granule. It is zero unless a block starts there.
typedef uint16_t Mark;
enum {
    WORDS = 0x3ff,     // the block's size; all ones if it runs into the next page
    WATCHED = 0x400,   // Python refers to it
    OWNED = 0x800,     // it is the value of an Instance that owns it
    FREED = 0x1000,    // by C++; it stays until Python lets go
    SEEN = 0x2000,     // by the walk in progress
    PYTHONS = 0x4000,  // it is a PythonOwner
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

size_t jitmagic_freeing(void* memory) {
    Zone* zone = zone_of(memory);
    Mark *place = zone ? mark_in(zone, memory) : NULL, mark = place ? *place : 0;
    if (!mark) return forget_untracked(memory), 0;
    while (mark & (WATCHED | OWNED))
        if (__atomic_compare_exchange_n(place, &mark, mark | FREED, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            return Py_MAX(block_at(memory, mark).end - (char*)memory, 1);
    if ((mark & WORDS) == WORDS) cover_pages(block_at(memory, mark), (Block){0});
    *place = 0;
    return 0;
}

static void set_flag(char* start, Mark flag) {
    __atomic_or_fetch(mark_of(start), flag, __ATOMIC_ACQ_REL);
}

// The last of Python's holds on a freed block frees it.
static void clear_flag(char* start, Mark flag) {
    Mark mark = __atomic_and_fetch(mark_of(start), (Mark)~flag, __ATOMIC_ACQ_REL);
    if ((mark & (WATCHED | OWNED | FREED)) == FREED) jitmagic_freeing(start), free(start);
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
