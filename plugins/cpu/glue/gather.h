/* Fetching the elements that top-k chose. */
#pragma once

#include <stdint.h>

/* Pick i is element positions[i] * step + i * shift. */
typedef struct picks {
    const int64_t *positions;
    int64_t count;
    int64_t length; /* of a line */
    int64_t step, shift;
} picks;

/* Positions may lie in an output that its client can write to, so one outside its line counts as 0.
 */
static inline int64_t position_within(const int64_t *position, int64_t length)
{
    const int64_t read_once = *(const volatile int64_t *)position;
    return (uint64_t)read_once < (uint64_t)length ? read_once : 0;
}

void gather(int size, void *target, const void *source, picks p);
