/* Free records quickly. */
#pragma once

#include "layout.h"

/* Replace the destructor of a class whose instances are a row of slots and nothing else. */
void adopt_class(PyTypeObject *class);
