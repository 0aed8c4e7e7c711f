#include "plugins/cpu/glue/kernels/local.h"

#define ENTRY(name) .name = GLUE(name),
const glue_kernels GLUE(kernels) = {GLUE_KERNELS(ENTRY)};
