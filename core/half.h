/* Scalar conversions of the 16-bit float formats. Narrowing rounds to nearest, ties to even. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint32_t td_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float td_bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float td_from_bfloat16(uint16_t half)
{
    return td_bits_float((uint32_t)half << 16);
}

static inline uint16_t td_to_bfloat16(float value)
{
    const uint32_t bits = td_float_bits(value);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float td_from_float16(uint16_t half)
{
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    const uint32_t magnitude = half & 0x7fffU;
    if (magnitude < 0x400)
        return td_bits_float(sign | td_float_bits((float)magnitude * 0x1p-24F));
    const uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
    return td_bits_float(sign | ((magnitude << 13) + (rebias << 23)));
}

static inline uint16_t td_to_float16(float value)
{
    const uint32_t sign = td_float_bits(value) >> 16 & 0x8000;
    const uint32_t magnitude = td_float_bits(value) & 0x7fffffff;
    if (magnitude >= td_float_bits(65536.0F))
        return (uint16_t)(sign | (magnitude > 0x7f800000 ? 0x7e00 : 0x7c00));
    /* Beside 0.5 a float's last place is a subnormal half's, so the addition does the rounding. */
    if (magnitude < td_float_bits(0x1p-14F))
        return (uint16_t)(sign | (td_float_bits(td_bits_float(magnitude) + 0.5F) & 0x7ff));
    const uint32_t rounded = magnitude + 0xfff + (magnitude >> 13 & 1);
    return (uint16_t)(sign | (rounded - ((127U - 15) << 23)) >> 13);
}

/* Narrows a double so that narrowing it again, to a 16-bit format, rounds as if only once: of the
 * two floats around an inexact value, this takes the one whose last bit is set. */
static inline float td_to_odd_float(double value)
{
    const float rounded = (float)value;
    const uint32_t bits = td_float_bits(rounded);
    if (rounded == value || value != value)
        return rounded;
    return td_bits_float((bits - (__builtin_fabs(rounded) > __builtin_fabs(value))) | 1);
}
