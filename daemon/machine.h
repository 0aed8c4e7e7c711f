/* What the machine gives this process. */
#pragma once

#include <stdint.h>

/* The RAM, or the lowest limit of the process's cgroup and of those above it. */
int64_t td_machine_memory(void);
