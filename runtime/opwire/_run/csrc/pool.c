/* Each thread starts on its own run of tasks, which keeps its reads sequential, and then
 * takes what is left of the others' from the far end. A job ends when its tasks are done,
 * not when every thread has reported, so a thread that has lost its core holds nobody up. */
#define _POSIX_C_SOURCE 200809L
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"

enum {
    CACHE_LINE = 64,
    FETCH_BYTES = 256,     /* of each run, between two looks for work */
    SPINS = 1000,          /* about the gap between two steps */
    PATIENCE_NS = 2000000, /* more than the gap between two tokens */
};

typedef struct {
    /* The next task in the low half and the end in the high half. One word, so that a
     * claim is valid for whichever job is current when it succeeds. */
    alignas(CACHE_LINE) _Atomic uint64_t share;
    /* The latest Reading, until its thread takes `bytes`. A mix of two does no harm. */
    _Atomic uintptr_t start;
    atomic_size_t runs, apart, bytes;
    Pool *pool;
    pthread_t id;
} Thread;

struct Pool {
    alignas(CACHE_LINE) atomic_uint epoch; /* counts jobs */
    Task *task;
    const void *job;
    alignas(CACHE_LINE) atomic_size_t unfinished;
    alignas(CACHE_LINE) atomic_int sleepers;
    atomic_bool stopping;
    int size, started;
    pid_t owner;
    void *memory;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    Thread threads[];
};

static void take_reading(Thread *self, Reading *ahead) {
    size_t bytes = atomic_exchange(&self->bytes, 0);
    if (bytes) *ahead = (Reading){self->start, self->runs, self->apart, bytes};
}

/* One turn of a wait: fetch a little of what lies ahead, or else pause. */
static void idle_briefly(Reading *ahead) {
    if (ahead->bytes >= FETCH_BYTES) {
        for (size_t run = 0; run < ahead->runs; run++)
            for (size_t at = 0; at < FETCH_BYTES; at += CACHE_LINE)
                __builtin_prefetch((const void *)(ahead->start + run * ahead->apart + at));
        ahead->start += FETCH_BYTES;
        ahead->bytes -= FETCH_BYTES;
        return;
    }
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb"); /* on most cores, `yield` takes no time */
#endif
}

static void work(Pool *pool, int self) {
    size_t done = 0;
    for (int i = 0; i < pool->size; i++) {
        _Atomic uint64_t *share = &pool->threads[(self + i) % pool->size].share;
        uint64_t seen = atomic_load(share);
        while ((uint32_t)seen < seen >> 32) {
            uint64_t left = i ? seen - (UINT64_C(1) << 32) : seen + 1;
            if (!atomic_compare_exchange_weak(share, &seen, left)) continue;
            pool->task(pool->job, i ? left >> 32 : (uint32_t)seen, self);
            seen = left;
            done++;
        }
    }
    if (done) atomic_fetch_sub(&pool->unfinished, done);
}

/* Spin, then yield, then sleep, until there is a job after number `epoch`. */
static void await_job(Pool *pool, unsigned epoch, Reading *ahead) {
    for (int i = 0; i < SPINS; i++) {
        if (atomic_load(&pool->epoch) != epoch) return;
        idle_briefly(ahead);
    }
    for (int64_t until = now_ns() + PATIENCE_NS; now_ns() < until; sched_yield())
        if (atomic_load(&pool->epoch) != epoch) return;

    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->sleepers, 1);
    while (atomic_load(&pool->epoch) == epoch) pthread_cond_wait(&pool->wake, &pool->lock);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->lock);
}

static void announce(Pool *pool) {
    atomic_fetch_add(&pool->epoch, 1);
    if (atomic_load(&pool->sleepers)) {
        pthread_mutex_lock(&pool->lock);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->lock);
    }
}

static void *worker(void *argument) {
    Thread *self = argument;
    Pool *pool = self->pool;
    for (Reading ahead = {0};;) {
        unsigned epoch = atomic_load(&pool->epoch);
        if (atomic_load(&pool->stopping)) return NULL;
        work(pool, (int)(self - pool->threads));
        take_reading(self, &ahead);
        await_job(pool, epoch, &ahead);
    }
}

Pool *pool_create(int threads) {
    size_t bytes = sizeof(Pool) + (size_t)threads * sizeof(Thread);
    void *memory = calloc(1, bytes + CACHE_LINE); /* Windows has no aligned_alloc */
    if (!memory) return NULL;
    Pool *pool = (Pool *)((char *)memory + -(uintptr_t)memory % CACHE_LINE);
    pool->memory = memory;
    pool->size = threads;
    pool->owner = getpid();
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);

#ifndef _WIN32
    /* Workers inherit a full mask, which leaves signals to the program's own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
#endif
    /* If the system refuses a thread, the others take its share. */
    for (pool->started = 1; pool->started < threads; pool->started++) {
        Thread *thread = &pool->threads[pool->started];
        thread->pool = pool;
        if (pthread_create(&thread->id, NULL, worker, thread)) break;
    }
#ifndef _WIN32
    pthread_sigmask(SIG_SETMASK, &before, NULL);
#endif
    return pool;
}

bool pool_is_ours(const Pool *pool) { return pool->owner == getpid(); }

void pool_destroy(Pool *pool) {
    if (pool_is_ours(pool)) {
        atomic_store(&pool->stopping, true);
        announce(pool);
        for (int i = 1; i < pool->started; i++) pthread_join(pool->threads[i].id, NULL);
        pthread_cond_destroy(&pool->wake);
        pthread_mutex_destroy(&pool->lock);
    }
    free(pool->memory);
}

static size_t first_task(const Pool *pool, int thread, size_t count) {
    return count * (size_t)thread / (size_t)pool->size;
}

void pool_foresee(Pool *pool, Forecast *forecast, const void *job, size_t count) {
    for (int i = 0; pool->size > 1 && i < pool->size; i++) {
        Reading reading = forecast(job, first_task(pool, i, count));
        Thread *thread = &pool->threads[i];
        atomic_store_explicit(&thread->start, reading.start, memory_order_relaxed);
        atomic_store_explicit(&thread->runs, reading.runs, memory_order_relaxed);
        atomic_store_explicit(&thread->apart, reading.apart, memory_order_relaxed);
        atomic_store_explicit(&thread->bytes, reading.bytes, memory_order_release);
    }
}

void pool_run(Pool *pool, Task *task, const void *job, size_t count) {
    if (count < 2 || pool->size == 1) {
        for (size_t index = 0; index < count; index++) task(job, index, 0);
        return;
    }
    pool->task = task;
    pool->job = job;
    atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
    for (int i = 0; i < pool->size; i++) {
        uint64_t start = first_task(pool, i, count), end = first_task(pool, i + 1, count);
        atomic_store_explicit(&pool->threads[i].share, end << 32 | start, memory_order_release);
    }
    announce(pool);
    work(pool, 0);
    Reading ahead = {0};
    take_reading(pool->threads, &ahead);
    for (int spins = 0; atomic_load(&pool->unfinished); spins += spins < SPINS) {
        if (spins < SPINS)
            idle_briefly(&ahead);
        else
            sched_yield();
    }
}
