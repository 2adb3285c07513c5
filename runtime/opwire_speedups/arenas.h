/* Between these calls, each arena that Python's allocator takes gets all its pages at once.
 *
 * A large value fills whole arenas, and a fault for each page would take as long as the reading.
 * Hold the GIL from the one call to the other.
 */
#pragma once

void begin_filling_arenas(void);
void end_filling_arenas(void);
