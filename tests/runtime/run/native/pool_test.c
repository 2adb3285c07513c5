/* The pool alone, for the thread sanitizer: every task runs once, on a thread of its own,
 * sees what came before its job, and is seen after it. Idle workers go to sleep. */
#include <assert.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "pool.h"

enum { THREADS = 4, MOST_TASKS = 40, JOBS = 20000 };

static int round_of[MOST_TASKS], tasks_by[THREADS];

static void task(const void *job, size_t index, int thread) {
    assert(round_of[index] == -1);
    round_of[index] = *(const int *)job;
    tasks_by[thread]++;
}

static Reading forecast(const void *job, size_t index) {
    return (Reading){4096 * index, 3, 1 << 20, 1000}; /* not allocated, and never read */
}

int main(void) {
    Pool *pool = pool_create(THREADS);
    int expected = 0;
    for (int round = 0; round < JOBS; round++) {
        size_t count = (size_t)round * 7 % MOST_TASKS;
        for (size_t i = 0; i < count; i++) round_of[i] = -1;
        if (round % 3) pool_foresee(pool, forecast, NULL, count);
        pool_run(pool, task, &round, count);
        for (size_t i = 0; i < count; i++) assert(round_of[i] == round);
        expected += (int)count;
        if (round % 1000 == 0) usleep(5000); /* long enough for workers to fall asleep */
    }
    for (int thread = 0; thread < THREADS; thread++) expected -= tasks_by[thread];
    assert(expected == 0);

    usleep(200000);
    clock_t before = clock();
    usleep(500000);
    assert(clock() - before < CLOCKS_PER_SEC / 20); /* one spinning worker takes ten times that */
    pool_destroy(pool);
    puts("pool: ok");
}
