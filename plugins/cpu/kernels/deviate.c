/* Taking the mean, or the maximum, off each element. */
#include "plugins/cpu/kernels/lanes.h"

/* The difference has 65 bits, so its sign and its magnitude are taken apart. */
ALWAYS_INLINE vec integer_deviation(element type, vec x, vec centre)
{
    const vec below =
        type == I64 ? (vec)((vec_i64)x < (vec_i64)centre) : (vec)((vec_u64)x < (vec_u64)centre);
    const vec magnitude = vec_subtract(I64, vec_subtract(I64, x, centre) ^ below, below);
    return as_reals(U64, magnitude) | (below & ~magnitude_bits(F64));
}

/* A row's last vector overlaps the one before. */
ALWAYS_INLINE void deviate_row(flavour f, bool varies, int64_t width, char *target,
                               const char *source, const char *centres)
{
    const int size = size_of(f.lane);
    const int64_t last = width - lane_count(f);
    const vec shared = vec_load_splat(size, centres);
    for (int64_t next = 0; next < width; next += lane_count(f)) {
        const int64_t i = next < last ? next : last;
        const vec x = load(f, source + i * size_of(f.source), (vec){0});
        const vec centre = varies ? vec_load(centres + i * size) : shared;
        vec_store(target + i * size, is_float(f.lane) ? vec_subtract(f.lane, x, centre)
                                                      : integer_deviation(f.lane, x, centre));
    }
}

ALWAYS_INLINE void deviate(element from, element centre, centring how, char *target,
                           const char *source)
{
    const flavour f = {from, AS_IS, centre};
    for (int64_t row = 0; row < how.rows; row++) {
        const char *centres = (const char *)how.centres + how.first[row] * size_of(centre);
        if (how.varies)
            deviate_row(f, true, how.width, target, source, centres);
        else
            deviate_row(f, false, how.width, target, source, centres);
        target += how.width * size_of(centre);
        source += how.width * size_of(from);
    }
}

void LOCAL(deviate)(const centring *how, void *target, const void *source)
{
    if (how->exactly && how->source == I64) {
        deviate(I64, I64, *how, target, source);
        return;
    }
    if (how->exactly) {
        deviate(U64, U64, *how, target, source);
        return;
    }
    switch (how->source) {
    case F32: deviate(F32, F32, *how, target, source); break;
    case I32: deviate(I32, F64, *how, target, source); break;
    case U32: deviate(U32, F64, *how, target, source); break;
    case I64: deviate(I64, F64, *how, target, source); break;
    case U64: deviate(U64, F64, *how, target, source); break;
    default: deviate(F64, F64, *how, target, source);
    }
}
