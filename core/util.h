/* Small helpers that every part of the project uses. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define TD_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TD_CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define TD_CLEANUP(function) __attribute__((cleanup(function)))
#define TD_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Frees a pointer when it goes out of scope. */
#define TD_AUTO_FREE TD_CLEANUP(td_free_at)
static inline void td_free_at(void *pointer)
{
    free(*(void **)pointer);
}

static inline int64_t td_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t td_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t td_clamp(int64_t value, int64_t low, int64_t high)
{
    return td_min(td_max(value, low), high);
}

/* Rounds up whatever the sign of `a`; b is positive. */
static inline int64_t td_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b > 0);
}

/* Rounds down whatever the sign of `a`; b is positive. */
static inline int64_t td_floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

static inline int64_t td_round_up(int64_t value, int64_t unit)
{
    return td_ceil_div(value, unit) * unit;
}

static inline int64_t td_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
