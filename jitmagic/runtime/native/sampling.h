// For the profiler: a thread of ours signals the others, and each notes where it is in cells' code.
#pragma once

#define SAMPLE SIGURG  // it is ignored by default, so a late one does no harm
#define MOST_SAMPLES (1 << 22)
#define SAMPLE_DEPTH 15
#define MOST_UNWOUND 400

// runtime/sampling.py reads these.
typedef struct {
    size_t nanoseconds;
    void* trace[SAMPLE_DEPTH];  // return addresses, innermost first
} Sample;

typedef struct {
    Sample* sample;
    int count, steps;
} Unwound;

static struct {
    Sample* samples;
    size_t count, writers;
    double start;
    volatile double round, period;  // when signals were last sent, and how long after those before
    volatile bool is_on;
    pthread_t thread;
    Thread* asker;
    struct sigaction earlier;
} sampler;
PER_THREAD bool is_sampling;
PER_THREAD double last_round;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context* place, void* given) {
    Unwound* so_far = given;
    // A signal waits for a slow instruction to end, so its address is like a return address.
    char* at = (char*)_Unwind_GetIP(place);
    at += at == (char*)_Unwind_GetRegionStart(place);
    bool is_new = author_of(at) == CELL_CODE;
    for (int i = 0; is_new && i < so_far->count; i++) is_new = so_far->sample->trace[i] != at;
    if (is_new) so_far->sample->trace[so_far->count++] = at;
    bool is_past_the_call = so_far->count && (char*)_Unwind_GetCFA(place) > (char*)current;
    bool is_done = so_far->count == SAMPLE_DEPTH || ++so_far->steps == MOST_UNWOUND;
    return is_done || is_past_the_call ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void take_sample(double seconds, void* context) {
    size_t number = __atomic_fetch_add(&sampler.count, 1, __ATOMIC_RELAXED);
    if (number >= MOST_SAMPLES) return;
    Unwound so_far = {&sampler.samples[number]};
    so_far.sample->nanoseconds = seconds * 1e9;
    if (author_of((void*)program_counter(context)) == UNWINDER_CODE) {
        so_far.sample->trace[0] = current ? unwound.at : NULL;  // where exceptions pass
        return;
    }
    sigjmp_buf stuck;
    unwinding = &stuck;
    is_sampling = true;
    if (!sigsetjmp(stuck, 0) && current) _Unwind_Backtrace(note_frame, &so_far);
    is_sampling = false;
    unwinding = NULL;
}

static void on_sample(int number, siginfo_t* info, void* context) {
    if (!me) return;
    int error = errno;
    me->ticks++;
    // The last sample came while the unwinder held its lock, and now waits for that.
    if (is_sampling && waits_for_a_thread(context)) siglongjmp(*unwinding, 1);
    __atomic_add_fetch(&sampler.writers, 1, __ATOMIC_SEQ_CST);
    bool is_working = (current || me == sampler.asker) && !waits_for_a_thread(context);
    // A thread that had to wait for a core gets one signal for several rounds.
    double round = sampler.round;
    double seconds = last_round > sampler.start ? round - last_round : sampler.period;
    last_round = round;
    if (sampler.is_on && is_working && !unwinding) take_sample(seconds, context);
    __atomic_sub_fetch(&sampler.writers, 1, __ATOMIC_SEQ_CST);
    errno = error;
}

// A long run is sampled less often. The pauses vary, so that they keep step with no loop.
static void* send_samples(void* unused) {
    unsigned seed = 1;
    while (sampler.is_on) {
        double usual = Py_MIN(Py_MAX(1e6, (sampler.round - sampler.start) * 1e5), 1e8);
        nap(usual * (0.5 + rand_r(&seed) % 100 / 100.0));
        double time = now();
        sampler.period = time - sampler.round, sampler.round = time;
        for (Thread* thread = threads; thread; thread = thread->next)
            if (thread->id) signal_thread(thread->id, SAMPLE);
    }
    return NULL;
}

static PyObject* start_sampling(PyObject* module, PyObject* unused) {
    if (sampler.samples) Py_RETURN_FALSE;
    if (!(sampler.samples = reserve(MOST_SAMPLES * sizeof(Sample)))) return PyErr_NoMemory();
    if (!me) prepare_thread();
    struct sigaction action = {.sa_sigaction = on_sample,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER};
    sigaddset(&action.sa_mask, TICK);
    sigaction(SAMPLE, &action, &sampler.earlier);
    sampler.start = sampler.round = now();
    sampler.asker = me, sampler.count = 0, sampler.is_on = true;
    if (!(errno = pthread_create(&sampler.thread, NULL, send_samples, NULL))) Py_RETURN_TRUE;
    munmap(sampler.samples, MOST_SAMPLES * sizeof(Sample));
    sampler.samples = NULL, sampler.is_on = false;
    return PyErr_SetFromErrno(PyExc_OSError);
}

static PyObject* stop_sampling(PyObject* module, PyObject* unused) {
    __atomic_store_n(&sampler.is_on, false, __ATOMIC_SEQ_CST);
    pthread_join(sampler.thread, NULL);
    for (int tries = 0; tries < 1000 && __atomic_load_n(&sampler.writers, __ATOMIC_SEQ_CST);
         tries++)
        nap(100000);
    sigaction(SAMPLE, &sampler.earlier, NULL);
    size_t size = Py_MIN(sampler.count, MOST_SAMPLES) * sizeof(Sample);
    PyObject* taken = PyBytes_FromStringAndSize((char*)sampler.samples, size);
    if (!sampler.writers) munmap(sampler.samples, MOST_SAMPLES * sizeof(Sample));
    sampler.samples = NULL;
    return taken;
}
