/* Numbers in text, and how they become elements. */
#pragma once

#include <tensord/tensor.h>

typedef struct number {
    long double value; /* holds every 64-bit integer; any other number is rounded to a double */
    bool is_integer;   /* as written: no fraction and no exponent */
    bool is_grouped;   /* it has marks between its thousands */
} number;

/* Takes the whole text, with `decimal` as its decimal mark: '.' or ','. The other of the two, an
 * apostrophe or a no-break space may part groups of three digits. Also reads nan and inf. */
bool parse_number(const char *text, size_t length, char decimal, number *parsed);

static inline char other_mark(char decimal)
{
    return decimal == '.' ? ',' : '.';
}

typedef struct plain_number {
    double value;
    bool is_integer;
} plain_number;

/* As parse_number, but only for the likes of -12.5e3, at the start of a text whose last byte is no
 * part of one. Gives where the number ends, or NULL if it is not of that kind or would take long.
 */
const char *scan_plain_number(const char *at, const char *end, char decimal, plain_number *parsed);

/* Floats are rounded. False if the value is out of the type's range, or not whole for an integer.
 */
bool store_number(td_dtype dtype, void *data, int64_t index, long double value);

static inline bool store_plain(const td_tensor *tensor, int64_t index, plain_number n)
{
    if (tensor->spec.dtype == TD_FLOAT64)
        ((double *)tensor->data)[index] = n.value;
    else if (tensor->spec.dtype == TD_INT64 && n.is_integer)
        ((int64_t *)tensor->data)[index] = (int64_t)n.value;
    else
        return store_number(tensor->spec.dtype, tensor->data, index, n.value);
    return true;
}
