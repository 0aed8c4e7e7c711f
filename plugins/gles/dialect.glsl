/* The types and functions that kernel bodies use and GLSL ES 3.1 lacks. */

precision highp float;
precision highp int;

#define INLINE
#define UNROLLED
#define STRUCT(name) struct name

#define WORD_BITS 32
#define word int
#define word4 ivec4
#define real4 vec4

#define ivec4_of ivec4
#define as_real intBitsToFloat
#define as_word floatBitsToInt
#define to_word ivec4
#define to_int int
#define to_ivec ivec4
#define to_uvec uvec4
#define to_float vec4
#define word_to_real vec4
#define unsigned_to_real vec4
#define widen_float intBitsToFloat
#define narrow_float floatBitsToInt

#define pick(condition, a, b) mix(b, a, condition)
#define pick_word(condition, a, b) mix(b, a, condition)

bvec4 both(bvec4 a, bvec4 b)
{
    return mix(a, b, a);
}

bvec4 either(bvec4 a, bvec4 b)
{
    return mix(b, a, a);
}

uvec4 leading_zeros(uvec4 x)
{
    ivec4 top = findMSB(x);
    return uvec4(31 - top);
}

uvec4 product_high(uvec4 a, uvec4 b)
{
    uvec4 high, low;
    umulExtended(a, b, high, low);
    return high;
}
