/* Convert the f32s that a cast does not settle: NaNs, and numbers near or past the largest.
 *
 * The packages' Python uses `struct`, whose way with a signalling NaN differs between releases
 * and from that of the C API. So the engine asks `struct` itself.
 */
#pragma once

#include "layout.h"

bool import_struct(void);
PyObject *unpack_single(uint32_t bits);
bool pack_single(PyObject *number, uint32_t *bits);
