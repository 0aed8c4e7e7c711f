/* Shuffles of 16-byte vectors, which compilers turn into zip and uzp, or unpack and pack. */
#pragma once

#ifdef __clang__
#define SHUFFLE(type, a, b, ...) (vec) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) (vec) __builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__})
#endif

ALWAYS_INLINE vec vec_zip(int unit, bool high, vec a, vec b)
{
    switch (unit) {
    case 1:
        return high ? SHUFFLE(vec_u8, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30,
                              15, 31)
                    : SHUFFLE(vec_u8, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    case 2:
        return high ? SHUFFLE(vec_u16, a, b, 4, 12, 5, 13, 6, 14, 7, 15)
                    : SHUFFLE(vec_u16, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    case 4: return high ? SHUFFLE(vec_u32, a, b, 2, 6, 3, 7) : SHUFFLE(vec_u32, a, b, 0, 4, 1, 5);
    default: return high ? SHUFFLE(vec_u64, a, b, 1, 3) : SHUFFLE(vec_u64, a, b, 0, 2);
    }
}

ALWAYS_INLINE vec vec_alternate(int unit, bool odd, vec a, vec b)
{
    switch (unit) {
    case 1:
        return odd ? SHUFFLE(vec_u8, a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29,
                             31)
                   : SHUFFLE(vec_u8, a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28,
                             30);
    case 2:
        return odd ? SHUFFLE(vec_u16, a, b, 1, 3, 5, 7, 9, 11, 13, 15)
                   : SHUFFLE(vec_u16, a, b, 0, 2, 4, 6, 8, 10, 12, 14);
    case 4: return odd ? SHUFFLE(vec_u32, a, b, 1, 3, 5, 7) : SHUFFLE(vec_u32, a, b, 0, 2, 4, 6);
    default: return vec_zip(unit, odd, a, b);
    }
}
