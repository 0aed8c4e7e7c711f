/* The types and functions that kernel bodies use, in OpenCL C 1.2. Most have GLSL's names. */

#pragma OPENCL FP_CONTRACT OFF
#pragma clang diagnostic ignored "-Wconstant-logical-operand"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")

typedef int4 ivec4;
typedef uint4 uvec4;
typedef int4 bvec4;

#if FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define WORD_BITS 64
typedef double4 real4;
typedef long word;
typedef long4 word4;
#define as_real as_double4
#define as_word as_long4
#define to_word convert_long4
#define word_to_real convert_double4
#else
#define WORD_BITS 32
typedef float4 real4;
typedef int word;
typedef int4 word4;
#define as_real as_float4
#define as_word as_int4
#define to_word convert_int4
#define word_to_real convert_float4
#endif

#define uint(x) ((uint)(x))
#define word(x) ((word)(x))
#define ivec4(x) ((int4)(x))
#define uvec4(x) ((uint4)(x))
#define ivec4_of(x, y, z, w) ((int4)(x, y, z, w)) /* OpenCL C has no variadic macros */
#define word4(x) ((word4)((word)(x)))
#define real4(x) ((real4)(x))

#define to_int as_int
#define to_ivec convert_int4
#define to_uvec convert_uint4
#define to_float convert_float4
#define unsigned_to_real word_to_real
#define floatBitsToInt as_int4
#define intBitsToFloat as_float4
#define widen_float(bits) word_to_real(as_float4(bits))
#define narrow_float(x) as_int4(convert_float4(x))

#define lessThan(a, b) convert_int4((a) < (b))
#define lessThanEqual(a, b) convert_int4((a) <= (b))
#define greaterThan(a, b) convert_int4((a) > (b))
#define greaterThanEqual(a, b) convert_int4((a) >= (b))
#define equal(a, b) convert_int4((a) == (b))
#define notEqual(a, b) convert_int4((a) != (b))
#define both(a, b) ((a) & (b))
#define either(a, b) ((a) | (b))
#define not(a) (~(a))
#define pick(condition, a, b) ((condition) ? (a) : (b))
#define pick_word(condition, a, b) (to_word(condition) ? (a) : (b))

#undef abs
#define abs fabs
#define roundEven rint
#define leading_zeros clz
#define product_high mul_hi
