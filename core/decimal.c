#include "core/decimal.h"

#include <pthread.h>
#include <string.h>

#include "core/util.h"

typedef unsigned __int128 uint128;

enum { MOST_POWER = 325, LIMBS = 16, FRACTION_BITS = 52, BIAS = 1023 };

/* The leading 128 bits of each power of ten, rounded up. Those of five have the same. */
static uint128 powers[2 * MOST_POWER + 1];

static uint128 leading_bits(const uint64_t *limbs, bool is_exact)
{
    const uint64_t *top = limbs + LIMBS - 1;
    while (!*top)
        top--;
    const int spare = __builtin_clzll(*top);
    return (((uint128)*top << 64 | top[-1]) << spare | (uint128)top[-2] << spare >> 64) + !is_exact;
}

static void make_powers(void)
{
    uint64_t up[LIMBS] = {[2] = 1}, down[LIMBS] = {[LIMBS - 1] = UINT64_C(1) << 63};
    for (int power = 0; power <= MOST_POWER; power++) {
        powers[MOST_POWER - power] = leading_bits(down, false);
        powers[MOST_POWER + power] = leading_bits(up, power <= 55); /* 5^55 < 2^128 */
        uint128 carry = 0, rest = 0;
        for (int low = 0, high = LIMBS - 1; low < LIMBS; low++, high--) {
            up[low] = (uint64_t)(carry = (uint128)up[low] * 5 + (carry >> 64));
            down[high] = (uint64_t)((rest = rest % 5 << 64 | down[high]) / 5);
        }
    }
}

static uint128 power_of_ten(int power)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_powers);
    return powers[MOST_POWER + power];
}

static int floor_log2_of_ten_to(int power)
{
    return power * 1741647 >> 19;
}

/* The upper 128 bits of the product. */
static uint128 times(uint128 power, uint64_t factor)
{
    return (power >> 64) * factor + ((uint128)(uint64_t)power * factor >> 64);
}

/* The upper 64, made odd if there is more below them than the power's rounding explains. */
static uint64_t times_to_odd(uint128 power, uint64_t factor)
{
    const uint128 product = times(power, factor);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* By the method known as Schubfach: in a unit of ten that is just below the gap between floats, the
 * range that rounds to the value holds at least one integer, and at most one multiple of ten. */
td_decimal td_shortest_decimal(td_dtype dtype, double value)
{
    static const struct {
        int bits, least_power;
    } types[TD_DTYPE_END] = {[TD_FLOAT16] = {11, -24},
                             [TD_BFLOAT16] = {8, -133},
                             [TD_FLOAT32] = {24, -149},
                             [TD_FLOAT64] = {53, -1074}};
    /* Of all narrow floats, only this one's fewest digits change if they are read as a double
     * first. */
    if (dtype == TD_FLOAT32 && value == 0x1.5c87fap-84)
        return (td_decimal){70385307, -33};

    uint64_t raw;
    memcpy(&raw, &value, sizeof raw);
    const int bits = types[dtype].bits, least = types[dtype].least_power;
    const int field = (int)td_max((int64_t)(raw >> FRACTION_BITS), 1);
    const int twos = (int)td_max(field - BIAS + 1 - bits, least); /* of its last place */
    const uint64_t units =
        (raw - ((uint64_t)(field - 1) << FRACTION_BITS)) >> (twos - (field - BIAS - FRACTION_BITS));
    const bool is_lopsided = 2 * units == UINT64_C(1) << bits && twos > least;

    /* The logarithm of the range's width, which is 3/4 of a last place if it is lopsided. */
    const int tens = (twos * 1262611 - is_lopsided * 524031) >> 22;
    const int shift = twos + floor_log2_of_ten_to(-tens) + 1;
    const uint128 power = power_of_ten(-tens);
    const uint64_t quarters = times_to_odd(power, 4 * units << shift), is_open = units % 2,
                   low = times_to_odd(power, (4 * units - 2 + is_lopsided) << shift) + is_open,
                   high = times_to_odd(power, (4 * units + 2) << shift) - is_open;

    const uint64_t whole = quarters / 4, tenth = whole / 10;
    const bool has_below = low <= 40 * tenth, has_above = 40 * tenth + 40 <= high;
    if (tenth > 0 && has_below != has_above)
        return (td_decimal){tenth + has_above, tens + 1};
    const bool is_nearer_above = quarters % 4 + whole % 2 > 2;
    const bool goes_up = (low > 4 * whole) | ((4 * whole + 4 <= high) & is_nearer_above);
    return (td_decimal){whole + goes_up, tens};
}

bool td_decimal_value(td_decimal decimal, double *value)
{
    *value = 0;
    if (decimal.digits == 0 || abs(decimal.exponent) > MOST_POWER)
        return decimal.digits == 0;
    const int spare = __builtin_clzll(decimal.digits);
    const uint128 product = times(power_of_ten(decimal.exponent), decimal.digits << spare);
    const int top = (int)(product >> 127), dropped = 62 + top - FRACTION_BITS;
    const uint64_t upper = (uint64_t)(product >> 64), half = UINT64_C(1) << (dropped - 1);
    const int field = floor_log2_of_ten_to(decimal.exponent) + 63 - spare + top + BIAS;
    const uint64_t raw =
        ((uint64_t)(field - 1) << FRACTION_BITS) + (upper >> dropped) + ((upper & half) != 0);
    memcpy(value, &raw, sizeof raw);
    /* The product is less than 1 off, so a tie is out of reach from any further away. */
    const bool may_tie = (upper & (2 * half - 1)) == half && (uint64_t)product <= 1;
    return field > 0 && field < 2 * BIAS && !may_tie;
}
