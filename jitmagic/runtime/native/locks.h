// Notes the locks that a call holds, so that abandoning it releases them.
#pragma once

void jitmagic_locked(void* lock, bool (*release)(void*)) {
    if (current && me->lock_count < MOST_LOCKS) me->locks[me->lock_count++] = (Lock){lock, release};
}

void jitmagic_unlocked(void* lock) {
    for (int i = current ? me->lock_count - 1 : -1; i >= 0; i--)
        if (me->locks[i].lock == lock) {
            // A frame's count must still tell its own locks from those of the frames around it.
            for (Frame* frame = current; frame && frame->lock_count > i; frame = frame->outer)
                frame->lock_count--;
            for (me->lock_count--; i < me->lock_count; i++) me->locks[i] = me->locks[i + 1];
            return;
        }
}

static void (*abort_guard)(void*);

static bool release_guard(void* guard) { return abort_guard(guard), true; }

void jitmagic_initialising(void* guard, void (*abort)(void*)) {
    abort_guard = abort;
    jitmagic_locked(guard, release_guard);
}

#ifdef JITMAGIC_WRAPS
static bool release_mutex(void* mutex) {
#ifdef __GLIBC__
    if (((pthread_mutex_t*)mutex)->__data.__owner != me->id) return false;
#endif
    return pthread_mutex_unlock(mutex), true;
}

static bool release_rwlock(void* lock) { return pthread_rwlock_unlock(lock), true; }

static int noted(int error, void* lock, bool (*release)(void*)) {
    if (!error) jitmagic_locked(lock, release);
    return error;
}

#define LOCKS(name, release) \
    int WRAP(name)(void* lock) { return noted(name(lock), lock, release); }

LOCKS(pthread_mutex_lock, release_mutex)
LOCKS(pthread_mutex_trylock, release_mutex)
LOCKS(pthread_rwlock_rdlock, release_rwlock)
LOCKS(pthread_rwlock_wrlock, release_rwlock)
LOCKS(pthread_rwlock_tryrdlock, release_rwlock)
LOCKS(pthread_rwlock_trywrlock, release_rwlock)

int WRAP(pthread_mutex_timedlock)(void* lock, const struct timespec* until) {
    return noted(pthread_mutex_timedlock(lock, until), lock, release_mutex);
}

#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 230
int WRAP(pthread_mutex_clocklock)(void* lock, clockid_t clock, const struct timespec* until) {
    return noted(pthread_mutex_clocklock(lock, clock, until), lock, release_mutex);
}
#endif

int WRAP(pthread_mutex_unlock)(pthread_mutex_t* mutex) {
    return jitmagic_unlocked(mutex), pthread_mutex_unlock(mutex);
}

int WRAP(pthread_rwlock_unlock)(pthread_rwlock_t* lock) {
    return jitmagic_unlocked(lock), pthread_rwlock_unlock(lock);
}
#endif
