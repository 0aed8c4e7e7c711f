#include "tests/backends/data.h"

#include <err.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/half.h"
#include "core/spec.h"
#include "core/util.h"
#include "tests/backends/random.h"

long double highest_of(td_dtype dtype)
{
    const int bits = 8 * (int)td_dtype_size(dtype);
    switch (td_dtype_class_of(dtype)) {
    case TD_CLASS_SIGNED: return INT64_MAX >> (64 - bits);
    case TD_CLASS_UNSIGNED: return UINT64_MAX >> (64 - bits);
    case TD_CLASS_BOOL: return 1;
    default: return INFINITY;
    }
}

long double lowest_of(td_dtype dtype)
{
    return td_is_float(dtype) || td_dtype_class_of(dtype) == TD_CLASS_SIGNED
               ? -highest_of(dtype) - 1
               : 0;
}

long double rounded_to(td_dtype dtype, long double value)
{
    switch (dtype) {
    case TD_FLOAT16: return td_from_float16(td_to_float16((float)value));
    case TD_BFLOAT16: return td_from_bfloat16(td_to_bfloat16((float)value));
    case TD_FLOAT32: return (float)value;
    case TD_FLOAT64: return (double)value;
    case TD_BOOL: return value != 0;
    default: break;
    }
    const long double low = lowest_of(dtype), high = highest_of(dtype);
    return isnan(value) ? 0 : value < low ? low : value > high ? high : roundl(value);
}

void store_element(td_dtype dtype, void *data, int64_t index, long double value)
{
    switch (dtype) {
    case TD_FLOAT16: ((uint16_t *)data)[index] = td_to_float16((float)value); break;
    case TD_BFLOAT16: ((uint16_t *)data)[index] = td_to_bfloat16((float)value); break;
    case TD_FLOAT32: ((float *)data)[index] = (float)value; break;
    case TD_FLOAT64: ((double *)data)[index] = (double)value; break;
    default: {
        const long double rounded = rounded_to(dtype, value);
        const uint64_t integer = rounded < 0 ? (uint64_t)(int64_t)rounded : (uint64_t)rounded;
        memcpy((char *)data + (size_t)index * td_dtype_size(dtype), &integer, td_dtype_size(dtype));
    }
    }
}

static double largest_finite(td_dtype dtype)
{
    return dtype == TD_FLOAT16 ? 65504 : dtype == TD_FLOAT64 ? DBL_MAX : 3.38e38;
}

static long double next_float(const trial *t, uint64_t *random)
{
    static const double specials[] = {NAN, -NAN, INFINITY, -INFINITY, -INFINITY};
    const td_dtype dtype = t->input.dtype;
    const double unit = random_signed_unit(random);
    switch (t->filling) {
    case FILL_SPECIALS:
        if (one_in(random, t->seed % 3 == 0 ? 3 : t->seed % 3 == 1 ? 40 : 5000))
            return specials[random_between(random, 0, TD_COUNT(specials) - 1)];
        return unit;
    case FILL_HUGE: return largest_finite(dtype) * (t->seed & 1 ? unit : fabs(unit));
    case FILL_TINY:
        return unit * (dtype == TD_FLOAT16 ? 1e-4 : dtype == TD_FLOAT64 ? 1e-200 : 1e-25);
    case FILL_CLOSE: {
        const double ulp = dtype == TD_FLOAT64 ? 0x1p-39 : dtype == TD_FLOAT32 ? 0x1p-10 : 64;
        return 10001 + ulp * (t->seed & 1 ? 3 * unit : one_in(random, 1000));
    }
    case FILL_CONSTANT: return 0.3;
    default: return unit;
    }
}

static long double next_integer(const trial *t, uint64_t *random)
{
    const long double low = lowest_of(t->input.dtype), high = highest_of(t->input.dtype);
    switch (t->filling) {
    case FILL_HUGE: return t->seed & 1 ? high : low + one_in(random, 9);
    case FILL_CLOSE: return fminl(high, 1e9L) - one_in(random, 5);
    default: return low + floorl((long double)random_bits(random) * 0x1p-64L * (high - low + 1));
    }
}

static long double next_value(const trial *t, uint64_t *random, int64_t index)
{
    const td_quant quant = t->input.quant;
    const double sign = one_in(random, 2) ? -1 : 1;
    switch (t->filling) {
    case FILL_LISTED: return t->values.at[(size_t)index % t->values.count];
    case FILL_TIES: return quant.zero_point + sign * (double)random_between(random, 0, 2);
    case FILL_SPARSE: return quant.zero_point + sign * (one_in(random, 200) == (t->seed & 1));
    case FILL_SPREAD:
        return quant.zero_point + sign * exp2((t->seed & 1 ? 7 : 18) * random_signed_unit(random));
    case FILL_RISING: return (long double)index / (td_is_float(t->input.dtype) ? 1024 : 4) - 100;
    case FILL_FACTORS:
        if (td_is_float(t->input.dtype))
            return sign * exp(random_signed_unit(random) / 32);
        if (quant.scale != 0)
            return quant.zero_point + sign * exp(random_signed_unit(random) / 32) / quant.scale;
        return (lowest_of(t->input.dtype) < 0 ? sign : 1) * (one_in(random, 4) ? 3 : 1);
    default: return td_is_float(t->input.dtype) ? next_float(t, random) : next_integer(t, random);
    }
}

/* True is any byte but 0. */
static void vary_truth(uint8_t *flags, int64_t count, uint64_t *random)
{
    for (int64_t i = 0; i < count; i++)
        flags[i] =
            flags[i] && one_in(random, 4) ? (uint8_t)random_between(random, 2, 255) : flags[i];
}

void fill_input(const trial *t, void *data)
{
    uint64_t random = t->seed;
    const int64_t count = td_shape_elements(&t->input.shape);
    for (int64_t i = 0; i < count; i++)
        store_element(t->input.dtype, data, i, next_value(t, &random, i));
    if (t->input.dtype == TD_BOOL)
        vary_truth(data, count, &random);
}

void fill_mask(const trial *t, void *data)
{
    uint64_t random = ~t->seed;
    const int64_t count = td_shape_elements(&t->mask.shape);
    const bool mostly_kept = !one_in(&random, 4);
    for (int64_t i = 0; i < count; i++)
        store_element(t->mask.dtype, data, i, one_in(&random, 4) != mostly_kept ? 256 : 0);
    if (t->mask.dtype == TD_BOOL)
        vary_truth(data, count, &random);
}

enum { GUARD_BYTE = 0xa5 };

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

guarded guarded_create(size_t bytes, bool against_end)
{
    const size_t page = page_size(), usable = (bytes / page + 1) * page;
    guarded g = {.bytes = bytes, .mapped = usable + 2 * page};
    g.mapping = mmap(NULL, g.mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (g.mapping == MAP_FAILED || mprotect(g.mapping + page, usable, PROT_READ | PROT_WRITE) != 0)
        err(1, "cannot map %zu bytes", bytes);
    g.data = g.mapping + page + (against_end ? usable - bytes : 0);
    memset(against_end ? g.mapping + page : g.data + bytes, GUARD_BYTE, usable - bytes);
    return g;
}

void guarded_destroy(guarded *g)
{
    if (g->mapping)
        munmap(g->mapping, g->mapped);
}

void guarded_make_read_only(const guarded *g)
{
    mprotect(g->mapping + page_size(), g->mapped - 2 * page_size(), PROT_READ);
}

bool guards_intact(const guarded *g)
{
    const uint8_t *first = g->mapping + page_size();
    const uint8_t *guard = g->data == first ? g->data + g->bytes : first;
    const size_t count = g->mapped - 2 * page_size() - g->bytes; /* at least 1 */
    return guard[0] == GUARD_BYTE && memcmp(guard, guard + 1, count - 1) == 0;
}
