/* Finding where extremes are. Elements are taken as bits, so types of one size share their loops.
 */
#include "plugins/cpu/kernels/taps.h"
#include "plugins/cpu/simd/compare.h"

/* A loop's constants. */
typedef struct kind {
    int size;
    bool is_float;
} kind;

ALWAYS_INLINE uint64_t magnitude_mask(int size)
{
    return UINT64_MAX >> (65 - 8 * size);
}

ALWAYS_INLINE uint64_t infinity_of(kind k, element type)
{
    return magnitude_mask(k.size) - fraction_mask(type);
}

typedef struct ranking {
    vec flipped; /* bits that put the best value on top, and make unsigned integers signed */
    vec infinity;
} ranking;

/* Both zeros get one rank, and every NaN the highest. */
ALWAYS_INLINE vec rank_of(kind k, const ranking *r, const char *source)
{
    const vec v = vec_load(source) ^ r->flipped, zero = {0};
    if (!k.is_float)
        return v;
    const vec top = vec_splat(k.size, magnitude_mask(k.size)), magnitude = v & top;
    const vec negated = vec_subtract(k.size == 2 ? I16 : k.size == 4 ? I32 : I64, zero, magnitude);
    return vec_where_less(k.size, r->infinity, magnitude, top,
                          vec_where_less(k.size, v, zero, negated, magnitude));
}

typedef struct line {
    const char *source;
    char *ranks, *taps;
} line;

/* Up to GROUP vectors, and how many bytes apart they are in the source and among the winners. */
typedef struct columns {
    int count;
    ptrdiff_t source, winners;
} columns;

ALWAYS_INLINE line advanced(line l, ptrdiff_t source, ptrdiff_t winners)
{
    return (line){l.source + source, l.ranks + winners, l.taps + winners};
}

/* Takes the taps from `first` to `end` into the winners. Taking one twice changes nothing. */
ALWAYS_INLINE void search_columns(kind k, const search *how, const ranking *r, line l, columns c,
                                  int64_t first, int64_t end)
{
    vec best[GROUP], taps[GROUP];
    const ptrdiff_t step = how->tap_step;
    const char *row = l.source + first * step;
    FOR_GROUP(i, c.count) {
        best[i] =
            first ? vec_load(l.ranks + i * c.winners) : vec_splat(k.size, ~magnitude_mask(k.size));
        taps[i] = first ? vec_load(l.taps + i * c.winners) : (vec){0};
    }
    for (int64_t tap = first; tap < end; tap++, row += step) {
        const vec here = vec_splat(k.size, (uint64_t)tap);
        prefetch(row + ROWS_AHEAD, c.count * VEC_BYTES);
        FOR_GROUP(i, c.count) {
            const vec rank = rank_of(k, r, row + i * c.source);
            taps[i] = vec_where_less(k.size, best[i], rank, here, taps[i]);
            best[i] = k.size == 8 ? vec_where_less(k.size, best[i], rank, rank, best[i])
                                  : vec_extreme(k.size == 1   ? I8
                                                : k.size == 2 ? I16
                                                              : I32,
                                                true, best[i], rank);
        }
    }
    FOR_GROUP(i, c.count) {
        vec_store(l.ranks + i * c.winners, best[i]);
        vec_store(l.taps + i * c.winners, taps[i]);
    }
}

ALWAYS_INLINE void search_rows(kind k, search how, line l)
{
    enum { TAPS_PER_ROUND = 8 };
    const uint64_t sign = ~magnitude_mask(k.size);
    const uint64_t for_greatest = k.is_float || is_signed(how.type) ? 0 : sign;
    const ranking r = {vec_splat(k.size, for_greatest ^ (!how.smallest ? 0
                                                         : k.is_float  ? sign
                                                                       : UINT64_MAX)),
                       vec_splat(k.size, infinity_of(k, how.type))};
    const ptrdiff_t bytes = how.width * k.size;
    const columns one = {1}, adjacent = {GROUP, VEC_BYTES, VEC_BYTES},
                  abreast = {GROUP, how.line_step, bytes};

    /* A narrow line's stores run into the next line, so it takes all of its taps in one round. */
    for (; bytes <= VEC_BYTES && how.lines >= GROUP; how.lines -= GROUP) {
        search_columns(k, &how, &r, l, abreast, 0, how.taps);
        l = advanced(l, GROUP * how.line_step, GROUP * bytes);
    }
    const int64_t round = bytes < 2 * GROUP * VEC_BYTES ? how.taps : TAPS_PER_ROUND;
    for (; how.lines > 0; how.lines--, l = advanced(l, how.line_step, bytes)) {
        for (int64_t first = 0; first < how.taps; first += round) {
            const int64_t end = first + round < how.taps ? first + round : how.taps;
            ptrdiff_t at = 0;
            for (; at + GROUP * VEC_BYTES <= bytes; at += GROUP * VEC_BYTES)
                search_columns(k, &how, &r, advanced(l, at, at), adjacent, first, end);
            for (; at < bytes; at += VEC_BYTES) {
                const ptrdiff_t start = at > 0 && at + VEC_BYTES > bytes ? bytes - VEC_BYTES : at;
                search_columns(k, &how, &r, advanced(l, start, start), one, first, end);
            }
        }
    }
}

ALWAYS_INLINE uint64_t bits_at(kind k, const char *source)
{
    uint64_t bits = 0;
    memcpy(&bits, source, (size_t)k.size);
    return bits;
}

typedef struct target {
    vec kept, wanted;
} target;

ALWAYS_INLINE uint64_t matches(kind k, const target *t, const char *source)
{
    return vec_equal_bits(k.size, k.is_float ? vec_load(source) & t->kept : vec_load(source),
                          t->wanted);
}

ALWAYS_INLINE ptrdiff_t offset_of_match(kind k, uint64_t bits)
{
    return (ptrdiff_t)((size_t)__builtin_ctzll(bits | UINT64_C(1) << 63) /
                       (size_t)bits_per_lane(k.size)) *
           k.size;
}

/* The offset of the first match. Where it lies is unpredictable, so only whole groups are skipped
 * by branching. A short run's match comes before whatever is read past it. */
ALWAYS_INLINE ptrdiff_t first_match(kind k, const target *t, const char *run, ptrdiff_t bytes)
{
    if (bytes <= VEC_BYTES)
        return offset_of_match(k, matches(k, t, run));
    ptrdiff_t start = 0;
    for (; start + GROUP * VEC_BYTES < bytes; start += GROUP * VEC_BYTES) {
        uint64_t any = 0;
        FOR_GROUP(i, GROUP)
            any |= matches(k, t, run + start + i * VEC_BYTES);
        if (any) {
            bytes = start + GROUP * VEC_BYTES;
            break;
        }
    }
    ptrdiff_t at = bytes - VEC_BYTES, found = 0;
    for (;; at = at - VEC_BYTES > start ? at - VEC_BYTES : start) {
        const uint64_t bits = matches(k, t, run + at);
        const ptrdiff_t here = at + offset_of_match(k, bits);
        found ^= (found ^ here) & -(ptrdiff_t)(bits != 0);
        if (at <= start)
            return found;
    }
}

ALWAYS_INLINE ptrdiff_t first_nan(kind k, uint64_t infinity, const char *run, ptrdiff_t bytes)
{
    ptrdiff_t at = 0;
    while (at < bytes && (bits_at(k, run + at) & magnitude_mask(k.size)) <= infinity)
        at += k.size;
    return at;
}

ALWAYS_INLINE void search_runs(kind k, search how, const char *run, const char *extremes,
                               int64_t *taps)
{
    const ptrdiff_t bytes = how.taps * k.size;
    const uint64_t infinity = infinity_of(k, how.type);
    for (int64_t i = 0; i < how.lines; i++, run += how.line_step) {
        const uint64_t magnitude = bits_at(k, extremes + i * k.size) & magnitude_mask(k.size);
        target t = {~(vec){0}, vec_load_splat(k.size, extremes + i * k.size)};
        if (k.is_float && __builtin_expect(magnitude == 0, false))
            t = (target){vec_splat(k.size, magnitude_mask(k.size))};
        const size_t found =
            (size_t)(k.is_float && magnitude > infinity ? first_nan(k, infinity, run, bytes)
                                                        : first_match(k, &t, run, bytes));
        /* It is missing only if a client changed the run meanwhile. */
        taps[i] = found < (size_t)bytes ? (int64_t)(found / (size_t)k.size) : 0;
    }
}

#define FOR_KIND_OF(type, function, ...)                    \
    switch (size_of(type) * (is_float(type) ? -1 : 1)) {    \
    case 1: function((kind){1, false}, __VA_ARGS__); break; \
    case 2: function((kind){2, false}, __VA_ARGS__); break; \
    case 4: function((kind){4, false}, __VA_ARGS__); break; \
    case 8: function((kind){8, false}, __VA_ARGS__); break; \
    case -2: function((kind){2, true}, __VA_ARGS__); break; \
    case -4: function((kind){4, true}, __VA_ARGS__); break; \
    default: function((kind){8, true}, __VA_ARGS__);        \
    }

void LOCAL(search_rows)(const search *how, const char *source, char *ranks, char *taps)
{
    FOR_KIND_OF(how->type, search_rows, *how, (line){source, ranks, taps})
}

void LOCAL(search_runs)(const search *how, const char *source, const char *extremes, int64_t *taps)
{
    FOR_KIND_OF(how->type, search_runs, *how, source, extremes, taps)
}
