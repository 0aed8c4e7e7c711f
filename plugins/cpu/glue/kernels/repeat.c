/* Broadcasting in scratch, for rows that are too short for the binary kernels. */
#include "plugins/cpu/glue/kernels/local.h"
#include "plugins/cpu/glue/kernels/vectors.h"

/* Each item's stores run into the next item's place, which is written afterwards. */
ALWAYS_INLINE void repeat_elements(char *target, const char *source, int size, int64_t count,
                                   int64_t times)
{
    const int64_t run = size * times;
    for (int64_t i = 0; i < count; i++, target += run) {
        const vec copies = vec_load_splat(size, source + i * size);
        if (run <= 16)
            memcpy(target, &copies, 16);
        else if (run <= VEC_BYTES / 2)
            memcpy(target, &copies, VEC_BYTES / 2);
        else
            for (int64_t done = 0; done < run; done += VEC_BYTES)
                vec_store(target + done, copies);
    }
}

void GLUE(repeat)(char *target, const char *source, int64_t size, int64_t count, int64_t times)
{
    switch (size) {
    case 1: repeat_elements(target, source, 1, count, times); return;
    case 2: repeat_elements(target, source, 2, count, times); return;
    case 4: repeat_elements(target, source, 4, count, times); return;
    case 8: repeat_elements(target, source, 8, count, times); return;
    default: break;
    }
    for (int64_t i = 0; i < count; i++, source += size)
        for (int64_t copy = 0; copy < times; copy++, target += size)
            for (int64_t done = 0; done < size; done += VEC_BYTES)
                vec_store(target + done, vec_load(source + done));
}
