#include "arenas.h"

#include "layout.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

static PyObjectArenaAllocator usual;

static void *populated(void *context, size_t size) {
    void *arena = usual.alloc(context, size);
#ifdef MADV_POPULATE_WRITE /* an older kernel refuses, and the pages come one by one */
    if (arena) madvise(arena, size, MADV_POPULATE_WRITE);
#endif
    return arena;
}

void begin_filling_arenas(void) {
    PyObject_GetArenaAllocator(&usual);
    PyObject_SetArenaAllocator(&(PyObjectArenaAllocator){usual.ctx, populated, usual.free});
}

void end_filling_arenas(void) { PyObject_SetArenaAllocator(&usual); }
