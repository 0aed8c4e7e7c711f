/* Between binary floats and decimal digits, ten times as fast as printf and strtod. */
#pragma once

#include <tensord/tensor.h>

typedef struct td_decimal {
    uint64_t digits;
    int exponent; /* of ten */
} td_decimal;

/* The fewest digits that round to this finite value above 0 of a float type, and of those the
 * nearest. They may end in zeros. */
td_decimal td_shortest_decimal(td_dtype dtype, double value);

/* The nearest double. False where strtod must decide: next to a tie, or at the range's ends. */
bool td_decimal_value(td_decimal decimal, double *value);
