/* gRPC's standard services. Each list ends with NULL, and neither needs a context. */
#pragma once

#include "daemon/rpc/rpc.h"

extern const td_method *const td_health_methods[], *const td_reflection_methods[];
