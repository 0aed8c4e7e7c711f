#include "plugins/cpu/glue/gather.h"

void gather(int size, void *target, const void *source, picks p)
{
#define GATHER_CASE(type)                                                                        \
    case sizeof(type):                                                                           \
        for (int64_t i = 0; i < p.count; i++)                                                    \
            ((type *)target)[i] =                                                                \
                ((const type *)                                                                  \
                     source)[position_within(p.positions + i, p.length) * p.step + i * p.shift]; \
        break;
    switch (size) {
        GATHER_CASE(uint8_t)
        GATHER_CASE(uint16_t)
        GATHER_CASE(uint32_t)
        GATHER_CASE(uint64_t)
    default: break;
    }
}
