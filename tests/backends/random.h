/* Seeded random numbers that are the same everywhere: SplitMix64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t random_bits(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* Both ends included. */
static inline int64_t random_between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits(state) % (uint64_t)(high - low + 1));
}

static inline bool one_in(uint64_t *state, int64_t n)
{
    return random_between(state, 1, n) == 1;
}

/* In [-1, 1). */
static inline double random_signed_unit(uint64_t *state)
{
    return (double)(random_bits(state) >> 11) * 0x1p-52 - 1;
}
