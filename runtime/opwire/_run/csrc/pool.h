/* A pool of threads that share out the tasks of one job at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_THREADS = 256 };

typedef struct Pool Pool;

/* `thread` is below the pool's size, and no two tasks have the same one at once. */
typedef void Task(const void *job, size_t index, int thread);

/* The caller counts as one of `threads`. NULL if there is no memory. */
Pool *pool_create(int threads);
void pool_destroy(Pool *pool);

/* False in a forked child, which has the pool's memory but none of its threads. */
bool pool_is_ours(const Pool *pool);

/* Run tasks 0 to count - 1, which is below 2^32, and return when all are done. */
void pool_run(Pool *pool, Task *task, const void *job, size_t count);

/* Some runs of memory, of `bytes` each and `apart` bytes apart. They are only ever
 * prefetched, so they need not stay allocated. */
typedef struct {
    uintptr_t start;
    size_t runs, apart, bytes;
} Reading;

/* What a run of tasks from `index` on reads first. */
typedef Reading Forecast(const void *job, size_t index);

/* Tell of a later job. While a thread has nothing to do, it fetches the start of its
 * share of that one, so memory stays busy between jobs. `forecast` is called at once. */
void pool_foresee(Pool *pool, Forecast *forecast, const void *job, size_t count);
