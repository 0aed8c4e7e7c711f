#include "plugins/cpu/convert.h"

#include <math.h>
#include <string.h>

#include "core/tensor.h"
#include "core/util.h"

enum { CHUNK = 512 };

static long double read_wide(element type, const void *source, int64_t i)
{
    switch (type) {
    case FEXT: return ((const long double *)source)[i];
    case I128: return (long double)((const __int128 *)source)[i];
    case F64: return ((const double *)source)[i];
    case I32: return ((const int32_t *)source)[i];
    case I64: return ((const int64_t *)source)[i];
    default: return td_element((td_dtype)type, source, i);
    }
}

static __int128 saturated(element type, long double x)
{
    if (type == BOOL || isnan(x))
        return type == BOOL && x != 0;
    if (x <= (long double)lowest(type))
        return lowest(type);
    return x >= (long double)highest(type) ? highest(type) : (__int128)roundl(x);
}

/* To or from a 16-byte type, one element at a time. */
static void convert_wide(element to, void *target, element from, const void *source, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        if (to == I128 && (from == I64 || from == U64)) {
            ((__int128 *)target)[i] = from == I64 ? (__int128)((const int64_t *)source)[i]
                                                  : (__int128)((const uint64_t *)source)[i];
            continue;
        }
        const long double x = read_wide(from, source, i);
        if (to == FEXT) {
            ((long double *)target)[i] = x;
        } else if (to == F64) {
            ((double *)target)[i] = (double)x;
        } else if (to == F32) {
            ((float *)target)[i] = (float)x;
        } else {
            const __int128 integer = saturated(to, x); /* little-endian: its low bytes come first */
            memcpy((char *)target + i * size_of(to), &integer, (size_t)size_of(to));
        }
    }
}

void convert(const kernels *k, element to, void *target, element from, const void *source,
             int64_t count)
{
    if (to == from && to != BOOL) {
        memcpy(target, source, (size_t)(count * size_of(to)));
    } else if ((is_half(to) || is_half(from)) && to != F32 && from != F32) {
        for (int64_t done = 0; done < count; done += CHUNK) {
            float between[CHUNK];
            const int64_t chunk = td_min(count - done, CHUNK);
            convert(k, F32, between, from, (const char *)source + done * size_of(from), chunk);
            convert(k, to, (char *)target + done * size_of(to), F32, between, chunk);
        }
    } else if (size_of(to) == 16 || size_of(from) == 16) {
        convert_wide(to, target, from, source, count);
    } else {
        k->convert(to, target, from, source, count);
    }
}

pattern pattern_of(const kernels *k, element type, double value)
{
    pattern repeated = {{0}};
    const size_t size = (size_t)size_of(type);
    convert(k, type, repeated.bytes, F64, &value, 1);
    for (size_t filled = size; filled < sizeof repeated; filled *= 2)
        memcpy(repeated.bytes + filled, repeated.bytes, filled);
    return repeated;
}
