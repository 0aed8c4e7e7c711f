/* The folds that are built. Anything else is first converted to the source of one of these. */
#pragma once

#include "plugins/cpu/kernels/lanes.h"

/* Few processors run the baseline, so it does without the loops that take longest to compile. */
#ifdef ISA_portable
#define TUNED false
#else
#define TUNED true
#endif

/* Source, mapping, lane, combiner, and whether it is tuned. */
#define EXTREMES(X, source, map, lane, tuned) \
    X(source, map, lane, MAXIMUM, tuned) X(source, map, lane, MINIMUM, false)

/* These only save converting or blanking a block first. */
#ifdef ISA_portable
#define SHORT_CUTS(X)
#else
#define SHORT_CUTS(X)                       \
    EXTREMES(X, F32, NUMBERS, F32, false)   \
    EXTREMES(X, F64, NUMBERS, F64, false)   \
                                            \
    X(F16, AS_IS, F64, SUM, false)          \
    X(BF16, AS_IS, F64, SUM, false)         \
    X(I32, AS_IS, F64, SUM, false)          \
    X(U32, AS_IS, F64, SUM, false)          \
    X(I64, AS_IS, F64, SUM, false)          \
    X(U64, AS_IS, F64, SUM, false)          \
                                            \
    X(F16, ABSOLUTE, F32, SUM, false)       \
    X(BF16, ABSOLUTE, F32, SUM, false)      \
                                            \
    X(F32, NUMBERS, F32, SUM, false)        \
    X(F32, NUMBERS, F64, SUM, false)        \
    X(F64, NUMBERS, F64, SUM, false)        \
    X(F32, NUMBER_SQUARES, F64, SUM, false) \
    X(F32, NUMBER_COUNT, I32, SUM, false)   \
    X(F64, NUMBER_COUNT, I64, SUM, false)   \
                                            \
    X(F16, UNSIGNED, F32, SUM, false)       \
    X(BF16, UNSIGNED, F32, SUM, false)      \
                                            \
    X(F16, SQUARE, F32, SUM, false)         \
    X(BF16, SQUARE, F32, SUM, false)        \
    X(F16, SQUARE, F64, SUM, false)         \
    X(BF16, SQUARE, F64, SUM, false)        \
    X(I16, SQUARE, I64, SUM, false)         \
    X(U16, SQUARE, I64, SUM, false)         \
                                            \
    X(F16, AS_IS, F32, PRODUCT, false)      \
    X(BF16, AS_IS, F32, PRODUCT, false)
#endif

#define FOLDS(X)                           \
    SHORT_CUTS(X)                          \
    EXTREMES(X, F32, AS_IS, F32, TUNED)    \
    EXTREMES(X, F64, AS_IS, F64, TUNED)    \
    EXTREMES(X, I8, AS_IS, I8, TUNED)      \
    EXTREMES(X, U8, AS_IS, U8, TUNED)      \
    EXTREMES(X, I16, AS_IS, I16, TUNED)    \
    EXTREMES(X, U16, AS_IS, U16, TUNED)    \
    EXTREMES(X, I32, AS_IS, I32, TUNED)    \
    EXTREMES(X, U32, AS_IS, U32, false)    \
    EXTREMES(X, I64, AS_IS, I64, TUNED)    \
    EXTREMES(X, U64, AS_IS, U64, false)    \
    EXTREMES(X, F16, ORDERED, I16, TUNED)  \
    EXTREMES(X, BF16, ORDERED, I16, TUNED) \
    EXTREMES(X, F32, ORDERED, I32, false)  \
    EXTREMES(X, F64, ORDERED, I64, false)  \
    EXTREMES(X, U16, ABSOLUTE, U16, false) \
    EXTREMES(X, U32, ABSOLUTE, U32, false) \
    EXTREMES(X, U64, ABSOLUTE, U64, false) \
    X(I128, AS_IS, I128, MAXIMUM, false)   \
                                           \
    X(F16, AS_IS, F32, SUM, TUNED)         \
    X(BF16, AS_IS, F32, SUM, TUNED)        \
    X(F32, AS_IS, F32, SUM, TUNED)         \
    X(F32, AS_IS, F64, SUM, false)         \
    X(F64, AS_IS, F64, SUM, TUNED)         \
    X(FEXT, AS_IS, FEXT, SUM, false)       \
    X(I8, AS_IS, I16, SUM, TUNED)          \
    X(U8, AS_IS, I16, SUM, TUNED)          \
    X(BOOL, AS_IS, I16, SUM, false)        \
    X(I16, AS_IS, I16, SUM, TUNED)         \
    X(I8, AS_IS, I32, SUM, false)          \
    X(U8, AS_IS, I32, SUM, false)          \
    X(BOOL, AS_IS, I32, SUM, false)        \
    X(I16, AS_IS, I32, SUM, TUNED)         \
    X(U16, AS_IS, I32, SUM, TUNED)         \
    X(I32, AS_IS, I32, SUM, TUNED)         \
    X(I16, AS_IS, I64, SUM, false)         \
    X(U16, AS_IS, I64, SUM, false)         \
    X(I32, AS_IS, I64, SUM, false)         \
    X(U32, AS_IS, I64, SUM, false)         \
    X(I64, AS_IS, I64, SUM, false)         \
    X(I128, AS_IS, I128, SUM, false)       \
                                           \
    X(F32, ABSOLUTE, F32, SUM, false)      \
    X(F64, ABSOLUTE, F64, SUM, false)      \
    X(FEXT, ABSOLUTE, FEXT, SUM, false)    \
    X(I8, ABSOLUTE, I32, SUM, false)       \
    X(I32, ABSOLUTE, I32, SUM, false)      \
    X(I64, ABSOLUTE, I64, SUM, false)      \
                                           \
    X(F32, UNSIGNED, F32, SUM, false)      \
                                           \
    X(F32, SQUARE, F32, SUM, TUNED)        \
    X(F32, SQUARE, F64, SUM, false)        \
    X(F64, SQUARE, F64, SUM, false)        \
    X(FEXT, SQUARE, FEXT, SUM, false)      \
    X(I8, SQUARE, I32, SUM, false)         \
    X(U8, SQUARE, I32, SUM, false)         \
    X(I32, SQUARE, I32, SUM, false)        \
    X(I64, SQUARE, I64, SUM, false)        \
                                           \
    X(F32, AS_IS, F32, PRODUCT, TUNED)     \
    X(F64, AS_IS, F64, PRODUCT, false)     \
    X(I64, AS_IS, I64, PRODUCT, false)     \
    X(I128, AS_IS, I128, UNBOUNDED_SUM, false)

/* Whether a pooling can use the fold. Others have NULL for `stacks`. */
#define POOLS(source, map, lane, op, tuned) \
    ((op) == MAXIMUM ? (map) != ABSOLUTE : (op) != MINIMUM && (op) != PRODUCT && (map) != UNSIGNED)

#define NAME(what, source, map, lane, op, tuned) LOCAL(what##_##source##_##map##_##lane##_##op)

#define DECLARE_FOLD(...)                                                                      \
    fold_kernel NAME(rows, __VA_ARGS__), NAME(stacks, __VA_ARGS__), NAME(pixels, __VA_ARGS__), \
        NAME(picks, __VA_ARGS__), NAME(runs, __VA_ARGS__), NAME(strips, __VA_ARGS__);          \
    static inline vec NAME(load, __VA_ARGS__)(const char *source, vec bias)                    \
    {                                                                                          \
        return load((flavour){__VA_ARGS__}, source, bias);                                     \
    }                                                                                          \
    static inline vec NAME(combine, __VA_ARGS__)(vec a, vec b)                                 \
    {                                                                                          \
        return combine((flavour){__VA_ARGS__}, a, b);                                          \
    }                                                                                          \
    static inline vec NAME(finish, __VA_ARGS__)(vec v, vec factors)                            \
    {                                                                                          \
        return finish((flavour){__VA_ARGS__}, v, factors);                                     \
    }                                                                                          \
    static inline vec NAME(identity, __VA_ARGS__)(void)                                        \
    {                                                                                          \
        return identity((flavour){__VA_ARGS__});                                               \
    }
FOLDS(DECLARE_FOLD)

/* Defines a fold's `kernel` as fold_`kernel` with that fold's constants. */
#define DEFINE_KERNEL(kernel, ...)                                                           \
    void NAME(kernel, __VA_ARGS__)(const fold_job *job, const char *source, char *target)    \
    {                                                                                        \
        const flavour f = {__VA_ARGS__, NAME(load, __VA_ARGS__), NAME(combine, __VA_ARGS__), \
                           NAME(identity, __VA_ARGS__), NAME(finish, __VA_ARGS__)};          \
        fold_##kernel(f, *job, (place){source, target});                                     \
    }
