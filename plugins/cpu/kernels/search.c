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
    vec nan; /* the rank of every NaN */
} ranking;

/* Both zeros get one rank. */
ALWAYS_INLINE vec rank_of(kind k, const ranking *r, const char *source)
{
    const vec v = vec_load(source) ^ r->flipped, zero = {0};
    if (!k.is_float)
        return v;
    const vec top = vec_splat(k.size, magnitude_mask(k.size)), magnitude = v & top;
    const vec negated = vec_subtract(k.size == 2 ? I16 : k.size == 4 ? I32 : I64, zero, magnitude);
    return vec_where_less(k.size, r->infinity, magnitude, r->nan,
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
                       vec_splat(k.size, infinity_of(k, how.type)),
                       vec_splat(k.size, how.skip_nan ? sign : ~sign)};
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

/* Offsets count bytes from the end of the run where the search starts. */
typedef struct run {
    const char *source;
    ptrdiff_t bytes;
    bool backwards;
} run;

/* The `bytes` at this offset. */
ALWAYS_INLINE const char *within(run r, ptrdiff_t offset, ptrdiff_t bytes)
{
    return r.source + (r.backwards ? r.bytes - bytes - offset : offset);
}

/* The offset of the nearest match among `bytes`, of a vector at most. It is `bytes` or more if
 * there is none, unless they are a whole vector. */
ALWAYS_INLINE ptrdiff_t nearest(kind k, bool backwards, uint64_t bits, ptrdiff_t bytes)
{
    const size_t per_lane = (size_t)bits_per_lane(k.size);
    const int skipped =
        backwards ? __builtin_clzll(bits << (64 - (size_t)bytes / (size_t)k.size * per_lane) | 1)
                  : __builtin_ctzll(bits | UINT64_C(1) << 63);
    return (ptrdiff_t)((size_t)skipped / per_lane) * k.size;
}

/* Where the match lies is unpredictable, so only whole groups are skipped by branching. */
ALWAYS_INLINE ptrdiff_t nearest_match(kind k, const target *t, run r)
{
    if (r.bytes < VEC_BYTES)
        return nearest(k, r.backwards, matches(k, t, r.source), r.bytes);
    ptrdiff_t start = 0, end = r.bytes;
    for (; start + GROUP * VEC_BYTES < end; start += GROUP * VEC_BYTES) {
        uint64_t any = 0;
        FOR_GROUP(i, GROUP)
            any |= matches(k, t, within(r, start + i * VEC_BYTES, VEC_BYTES));
        if (any) {
            end = start + GROUP * VEC_BYTES;
            break;
        }
    }
    ptrdiff_t at = end - VEC_BYTES, found = r.bytes;
    for (;; at = at - VEC_BYTES > start ? at - VEC_BYTES : start) {
        const uint64_t bits = matches(k, t, within(r, at, VEC_BYTES));
        const ptrdiff_t here = at + nearest(k, r.backwards, bits, VEC_BYTES);
        found ^= (found ^ here) & -(ptrdiff_t)(bits != 0);
        if (at <= start)
            return found;
    }
}

ALWAYS_INLINE ptrdiff_t nearest_nan(kind k, uint64_t infinity, run r)
{
    ptrdiff_t at = 0;
    while (at < r.bytes && (bits_at(k, within(r, at, k.size)) & magnitude_mask(k.size)) <= infinity)
        at += k.size;
    return at;
}

ALWAYS_INLINE void search_runs(kind k, search how, bool backwards, const char *source,
                               const char *extremes, int64_t *taps)
{
    run r = {source, how.taps * k.size, backwards};
    const uint64_t infinity = infinity_of(k, how.type);
    for (int64_t i = 0; i < how.lines; i++, r.source += how.line_step) {
        const uint64_t magnitude = bits_at(k, extremes + i * k.size) & magnitude_mask(k.size);
        target t = {~(vec){0}, vec_load_splat(k.size, extremes + i * k.size)};
        if (k.is_float && __builtin_expect(magnitude == 0, false))
            t = (target){vec_splat(k.size, magnitude_mask(k.size))};
        const ptrdiff_t found = k.is_float && magnitude > infinity ? nearest_nan(k, infinity, r)
                                                                   : nearest_match(k, &t, r);
        /* Where none is skipped, it is missing only if a client changed the run meanwhile. */
        taps[i] = found < r.bytes
                      ? (int64_t)((size_t)(within(r, found, k.size) - r.source) / (size_t)k.size)
                      : -how.skip_nan;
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
    if (how->last)
        FOR_KIND_OF(how->type, search_runs, *how, true, source, extremes, taps)
    else
        FOR_KIND_OF(how->type, search_runs, *how, false, source, extremes, taps)
}
