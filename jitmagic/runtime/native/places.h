// Where in memory each Python object refers to, and what happens when C++ gives that place up.
#pragma once

#define BUCKETS (1 << 16)

typedef struct Instance {
    PyObject ob_base;
    jitmagic_holder holder;  // its value is null once it was moved into C++
    const Kind* kind;        // of what is at `address`
    char *address, *block;   // the block is null if the heap does not know it
    const Mark* mark;
    PyObject* keep;    // null, or a tuple of what the value points into
    PyObject* owners;  // null, or a tuple of what holds a value that is not its own
    PyObject* spare;   // null, or the address and the owner of a copy, for when the value is gone
    PyObject* extra;   // of an array's base, a weak reference to the array; else see cycles.py
    PyObject* weak_references;
    struct Instance *next, **previous;  // in its bucket
    bool readonly;
    bool owns_block;
    bool destroyed;
    bool hidden;   // it is for our own use
    bool vague;    // its true class is not bound
    bool kept;     // another value has pointed to it
    bool given;    // as a raw pointer, so that another value may free it
    bool trusted;  // its destructor takes back the pointers to it
    bool pinned;   // it overrides virtual functions, and C++ owns its value
    bool pending;  // what it points to is yet to be looked at
} Instance;

static PyTypeObject InstanceType;

// Every instance, by its address. C++ destroys things on any thread, without the GIL.
static Instance** buckets;
static pthread_mutex_t buckets_lock = PTHREAD_MUTEX_INITIALIZER;
JITMAGIC_API size_t jitmagic_borrowers;  // instances that own no block

static Instance** bucket_of(const void* address) {
    return &buckets[((uintptr_t)address >> 4 ^ (uintptr_t)address >> 20) % BUCKETS];
}

static void unlock_buckets(void) { pthread_mutex_unlock(&buckets_lock); }
static void lock_buckets(void) { pthread_mutex_lock(&buckets_lock); }

static inline bool is_gone(const Instance* self) { return self->destroyed || *self->mark & FREED; }

static void unplace(Instance* self) {
    static const Mark none;
    if (!self->previous) return;
    lock_buckets();
    if ((*self->previous = self->next)) self->next->previous = self->previous;
    unlock_buckets();
    self->previous = NULL;
    self->mark = &none;
    jitmagic_borrowers -= !self->owns_block;
    if (self->owns_block)
        clear_flag(self->block, OWNED);
    else if (self->block)
        count_watcher(self->block, -1);
}

static void pin(Instance* self, bool pinned) {
    if (self->pinned != pinned) (self->pinned = pinned) ? Py_INCREF(self) : Py_DECREF(self);
}

// It may have a place already, even the same one.
static void hold(Instance* self, const Kind* kind, char* address, jitmagic_holder holder) {
    static const Mark none;
    char* block = block_around(address).start;
    // Only the thread that freed a resting block may free it, so that cannot be watched.
    bool is_resting = block && (*mark_of(block) & (FREED | WATCHED | OWNED)) == FREED;
    if (is_resting) block = NULL;
    if (self->previous && block) count_watcher(block, 1);
    bool was_placed = self->previous;
    unplace(self);
    self->holder = holder;
    self->kind = kind;
    self->address = address;
    self->block = block;
    self->mark = block ? mark_of(block) : &none;
    self->destroyed = is_resting;
    self->owns_block = holder.release && !holder.shared && block == address &&
                       !(*self->mark & OWNED) && !self->vague;
    jitmagic_borrowers += !self->owns_block;
    if (self->owns_block) set_flag(block, OWNED);
    if (block && self->owns_block == was_placed) count_watcher(block, was_placed ? -1 : 1);
    Instance** bucket = bucket_of(address);
    lock_buckets();
    if ((self->next = *bucket)) self->next->previous = &self->next;
    *(self->previous = bucket) = self;
    unlock_buckets();
    if (kind->is_pythons && Py_TYPE(self) != kind->type) pin(self, !holder.release);
}

// The rest need the GIL, under which no bucket changes.

static Instance* owner_of(char* block) {
    Instance* self = block && *mark_of(block) & OWNED ? *bucket_of(block) : NULL;
    while (self && !(self->owns_block && self->block == block)) self = self->next;
    return self;
}

COLD void take_spare(Instance* self) {
    PyObject *spare = self->spare, *owners = self->owners;
    char* address = PyLong_AsVoidPtr(PyTuple_GET_ITEM(spare, 0));
    // A freed block rests while it is watched, and so still has the latest value.
    bool is_freed = *self->mark & FREED;
    if (is_freed && self->kind->is_flat) memcpy(address, self->address, self->kind->size);
    self->readonly |= is_freed && self->kind->layout;
    self->spare = NULL;
    self->owners = PyTuple_GetSlice(spare, 1, PyTuple_GET_SIZE(spare));
    hold(self, self->kind, address, (jitmagic_holder){address});
    Py_DECREF(spare);
    Py_XDECREF(owners);
}

static inline void* value_of(Instance* self) {
    if (!self->holder.value || !is_gone(self)) return self->holder.value;
    return self->spare ? take_spare(self), self->holder.value : NULL;
}

// Calls `visit` for each instance that lies within these bytes.
static void each_within(const char* start, size_t size, void (*visit)(Instance*, void*),
                        void* context) {
    size_t granules = ((uintptr_t)start % GRANULE + size + GRANULE - 1) / GRANULE;
    for (size_t i = 0; i < Py_MIN(granules, BUCKETS); i++) {
        Instance** bucket = granules < BUCKETS ? bucket_of(start + i * GRANULE) : &buckets[i];
        if (!__atomic_load_n(bucket, __ATOMIC_RELAXED)) continue;
        lock_buckets();
        for (Instance* self = *bucket; self; self = self->next)
            if (self->address >= start && self->address < start + size &&
                (size == 1 || self->address + self->kind->size <= start + size))
                visit(self, context);
        unlock_buckets();
    }
}

static void set_destroyed(Instance* self, void* unused) { self->destroyed = true; }

JITMAGIC_API void jitmagic_destroyed(const void* start, size_t size) {
    each_within(start, size, set_destroyed, NULL);
}

// Only its start is known.
static void forget_untracked(void* memory) {
    if (memory && jitmagic_borrowers) jitmagic_destroyed(memory, 1);
}
