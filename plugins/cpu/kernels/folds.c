/* The folds that are built. Anything else is first converted to the source of one of these. */
#include "plugins/cpu/kernels/pixels.h"
#include "plugins/cpu/kernels/rows.h"
#include "plugins/cpu/kernels/runs.h"

/* Source, mapping, lane, combiner, and whether it is tuned. */
#define EXTREMES(X, source, map, lane, tuned) \
    X(source, map, lane, MAXIMUM, tuned) X(source, map, lane, MINIMUM, false)

#define FOLDS(X)                           \
    EXTREMES(X, F32, AS_IS, F32, true)     \
    EXTREMES(X, F64, AS_IS, F64, true)     \
    EXTREMES(X, I8, AS_IS, I8, true)       \
    EXTREMES(X, U8, AS_IS, U8, true)       \
    EXTREMES(X, I16, AS_IS, I16, true)     \
    EXTREMES(X, U16, AS_IS, U16, true)     \
    EXTREMES(X, I32, AS_IS, I32, true)     \
    EXTREMES(X, U32, AS_IS, U32, false)    \
    EXTREMES(X, I64, AS_IS, I64, false)    \
    EXTREMES(X, U64, AS_IS, U64, false)    \
    EXTREMES(X, F16, ORDERED, I16, true)   \
    EXTREMES(X, BF16, ORDERED, I16, true)  \
    EXTREMES(X, F32, ORDERED, I32, false)  \
    EXTREMES(X, F64, ORDERED, I64, false)  \
    EXTREMES(X, U16, ABSOLUTE, U16, false) \
    EXTREMES(X, U32, ABSOLUTE, U32, false) \
    EXTREMES(X, U64, ABSOLUTE, U64, false) \
    X(I128, AS_IS, I128, MAXIMUM, false)   \
                                           \
    X(F16, AS_IS, F32, SUM, true)          \
    X(BF16, AS_IS, F32, SUM, true)         \
    X(F32, AS_IS, F32, SUM, true)          \
    X(F32, AS_IS, F64, SUM, false)         \
    X(F64, AS_IS, F64, SUM, true)          \
    X(FEXT, AS_IS, FEXT, SUM, false)       \
    X(I8, AS_IS, I16, SUM, true)           \
    X(U8, AS_IS, I16, SUM, true)           \
    X(BOOL, AS_IS, I16, SUM, false)        \
    X(I16, AS_IS, I16, SUM, true)          \
    X(I8, AS_IS, I32, SUM, false)          \
    X(U8, AS_IS, I32, SUM, false)          \
    X(BOOL, AS_IS, I32, SUM, false)        \
    X(I16, AS_IS, I32, SUM, true)          \
    X(U16, AS_IS, I32, SUM, true)          \
    X(I32, AS_IS, I32, SUM, true)          \
    X(I32, AS_IS, I64, SUM, false)         \
    X(U32, AS_IS, I64, SUM, false)         \
    X(I64, AS_IS, I64, SUM, false)         \
    X(I128, AS_IS, I128, SUM, false)       \
                                           \
    X(F16, ABSOLUTE, F32, SUM, false)      \
    X(BF16, ABSOLUTE, F32, SUM, false)     \
    X(F32, ABSOLUTE, F32, SUM, false)      \
    X(F64, ABSOLUTE, F64, SUM, false)      \
    X(FEXT, ABSOLUTE, FEXT, SUM, false)    \
    X(I8, ABSOLUTE, I32, SUM, false)       \
    X(I32, ABSOLUTE, I32, SUM, false)      \
    X(I64, ABSOLUTE, I64, SUM, false)      \
                                           \
    X(F16, SQUARE, F32, SUM, false)        \
    X(BF16, SQUARE, F32, SUM, false)       \
    X(F32, SQUARE, F32, SUM, true)         \
    X(F32, SQUARE, F64, SUM, false)        \
    X(F64, SQUARE, F64, SUM, false)        \
    X(FEXT, SQUARE, FEXT, SUM, false)      \
    X(I8, SQUARE, I32, SUM, false)         \
    X(U8, SQUARE, I32, SUM, false)         \
    X(I32, SQUARE, I32, SUM, false)        \
    X(I64, SQUARE, I64, SUM, false)        \
                                           \
    X(F16, AS_IS, F32, PRODUCT, false)     \
    X(BF16, AS_IS, F32, PRODUCT, false)    \
    X(F32, AS_IS, F32, PRODUCT, true)      \
    X(F64, AS_IS, F64, PRODUCT, false)     \
    X(I64, AS_IS, I64, PRODUCT, false)     \
    X(FEXT, AS_IS, FEXT, LOG_SUM, false)

#define NAME(kernel, source, map, lane, op) kernel##_##source##_##map##_##lane##_##op

#define DEFINE_KERNEL(kernel, source, map, lane, op, tuned)                                  \
    static void NAME(kernel, source, map, lane, op)(const fold_job *job, const char *from, char *to) \
    {                                                                                        \
        fold_##kernel((flavour){source, map, lane, op, tuned}, *job, (place){from, to});              \
    }

#define KERNELS(X, ...) \
    X(rows, __VA_ARGS__) X(stacks, __VA_ARGS__) X(pixels, __VA_ARGS__) X(picks, __VA_ARGS__) X(runs, __VA_ARGS__)

#define DEFINE_FOLD(...) KERNELS(DEFINE_KERNEL, __VA_ARGS__)
FOLDS(DEFINE_FOLD)

#define KERNEL_MEMBER(kernel, ...) .kernel = NAME(kernel, __VA_ARGS__),
#define FOLD_ROW(source, map, lane, op, tuned) \
    {source, lane, map, op, KERNELS(KERNEL_MEMBER, source, map, lane, op)},

static const fold folds[] = {FOLDS(FOLD_ROW)};

const fold *LOCAL(find_fold)(element source, mapping map, element lane, combiner op)
{
    for (const fold *f = folds; f < folds + sizeof folds / sizeof *folds; f++)
        if (f->source == source && f->map == map && f->lane == lane && f->op == op)
            return f;
    return NULL;
}
