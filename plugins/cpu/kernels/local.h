/* The functions behind this instruction set's `kernels` table, which documents them. */
#pragma once

#include "plugins/cpu/kernels.h"
#include "plugins/cpu/simd/vec.h"

#define PASTE(a, b) a##_##b
#define SUFFIXED(name, suffix) PASTE(name, suffix)

/* The name that a symbol has in this instruction set's objects. */
#define LOCAL(name) SUFFIXED(name, ISA)

#define DECLARE_KERNEL(name) __typeof__(*((kernels *)NULL)->name) LOCAL(name)
DECLARE_KERNEL(convert);
DECLARE_KERNEL(scale);
DECLARE_KERNEL(apply);
DECLARE_KERNEL(power);
DECLARE_KERNEL(deviate);
DECLARE_KERNEL(unorder);
DECLARE_KERNEL(drop_nan);
DECLARE_KERNEL(blank_nan);
DECLARE_KERNEL(blank);
DECLARE_KERNEL(search_rows);
DECLARE_KERNEL(search_runs);
DECLARE_KERNEL(make_keys);
DECLARE_KERNEL(key_rows);
DECLARE_KERNEL(read_keys);
