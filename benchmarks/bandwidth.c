/* Read memory as fast as one thread can: the limit that decoding is compared with. */
#include <stddef.h>
#include <stdint.h>

typedef uint64_t Line[8];

uint64_t read_all(const Line *lines, size_t bytes, size_t streams) {
    size_t count = bytes / sizeof(Line) / streams;
    uint64_t seen = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t s = 0; s < streams; s++) {
            __builtin_prefetch(&lines[s * count + i + 16]);
            seen += lines[s * count + i][0]; /* one word brings its whole cache line */
        }
    }
    return seen;
}
