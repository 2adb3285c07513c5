/* A pool of threads that share out the tasks of one job at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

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
