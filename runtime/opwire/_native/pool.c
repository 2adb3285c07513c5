/* Each thread starts on its own run of tasks, which keeps its reads sequential, and then
 * takes what is left of the others'. A job ends when its tasks are done, not when every
 * thread has reported, so a thread that has lost its core holds nobody up. */
#define _POSIX_C_SOURCE 200809L
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

enum {
    CACHE_LINE = 64,
    SPINS = 1000,          /* about the gap between two steps */
    PATIENCE_NS = 2000000, /* more than the gap between two tokens */
};

typedef struct {
    /* The next task in the low half and the end in the high half. One word, so that a
     * claim is valid for whichever job is current when it succeeds. */
    alignas(CACHE_LINE) _Atomic uint64_t share;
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
    pthread_mutex_t lock;
    pthread_cond_t wake;
    Thread threads[];
};

static void pause_briefly(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
}

static void work(Pool *pool, int self) {
    size_t done = 0;
    for (int i = 0; i < pool->size; i++) {
        _Atomic uint64_t *share = &pool->threads[(self + i) % pool->size].share;
        uint64_t seen = atomic_load(share);
        while ((uint32_t)seen < seen >> 32) {
            if (!atomic_compare_exchange_weak(share, &seen, seen + 1)) continue;
            pool->task(pool->job, (uint32_t)seen++, self);
            done++;
        }
    }
    if (done) atomic_fetch_sub(&pool->unfinished, done);
}

/* Spin, then yield, then sleep, until there is a job after number `epoch`. */
static void await_job(Pool *pool, unsigned epoch) {
    for (int i = 0; i < SPINS; i++) {
        if (atomic_load(&pool->epoch) != epoch) return;
        pause_briefly();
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
    for (;;) {
        unsigned epoch = atomic_load(&pool->epoch);
        if (atomic_load(&pool->stopping)) return NULL;
        work(pool, (int)(self - pool->threads));
        await_job(pool, epoch);
    }
}

Pool *pool_create(int threads) {
    size_t bytes = sizeof(Pool) + (size_t)threads * sizeof(Thread);
    Pool *pool = aligned_alloc(CACHE_LINE, bytes);
    if (!pool) return NULL;
    memset(pool, 0, bytes);
    pool->size = threads;
    pool->owner = getpid();
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);

    /* Workers inherit a full mask, which leaves signals to the program's own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* If the system refuses a thread, the others take its share. */
    for (pool->started = 1; pool->started < threads; pool->started++) {
        Thread *thread = &pool->threads[pool->started];
        thread->pool = pool;
        if (pthread_create(&thread->id, NULL, worker, thread)) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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
    free(pool);
}

void pool_run(Pool *pool, Task *task, const void *job, size_t count) {
    if (count < 2 || pool->size == 1) {
        for (size_t index = 0; index < count; index++) task(job, index, 0);
        return;
    }
    pool->task = task;
    pool->job = job;
    atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
    for (uint64_t i = 0, size = (uint64_t)pool->size; i < size; i++) {
        uint64_t start = count * i / size, end = count * (i + 1) / size;
        atomic_store_explicit(&pool->threads[i].share, end << 32 | start, memory_order_release);
    }
    announce(pool);
    work(pool, 0);
    for (int spins = 0; atomic_load(&pool->unfinished); spins += spins < SPINS) {
        if (spins < SPINS)
            pause_briefly();
        else
            sched_yield();
    }
}
