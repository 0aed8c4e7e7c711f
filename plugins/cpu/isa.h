/* Choosing the instruction set at run time. */
#pragma once

#include "plugins/cpu/kernels.h"

typedef struct isa {
    const char *name;
    const kernels *kernels;
} isa;

/* The set called `wanted`, or the best that this processor has for NULL or "auto". */
td_code isa_choose(const char *wanted, isa *chosen, td_error *error);

/* Whether the kernels raise the floating-point exceptions that recipes watch. Processors do; some
 * emulators and valgrind do not. */
bool isa_raises_flags(const isa *set);
