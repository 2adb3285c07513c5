/* The walks keep their stack on the heap, so that no input can overflow the C stack. */
#pragma once

#include "objects.h"

typedef struct {
    char *bottom, *top, *end;
} Stack;

/* Taken and returned by value, so that a caller's can stay in registers. */
static __attribute__((noinline)) Stack grow_stack(Stack stack, Py_ssize_t limit,
                                                  size_t frame_size) {
    size_t used = stack.top - stack.bottom;
    size_t size = Py_MIN(2 * used + 8 * frame_size, limit * frame_size);
    char *bottom = size > used ? PyMem_Realloc(stack.bottom, size) : NULL;
    return bottom ? (Stack){bottom, bottom + used, bottom + size} : stack;
}

/* Room for one more frame, or NULL beyond `limit` of them. */
INLINE void *push(Stack *stack, Py_ssize_t limit, size_t frame_size) {
    if (unlikely(stack->top == stack->end)) {
        *stack = grow_stack(*stack, limit, frame_size);
        if (stack->top == stack->end) return NULL;
    }
    return (stack->top += frame_size) - frame_size;
}

/* The last frame, or NULL where there is none. */
INLINE void *pop(Stack *stack, size_t frame_size) {
    return likely(stack->top != stack->bottom) ? stack->top -= frame_size : NULL;
}
