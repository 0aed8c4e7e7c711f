/* The native service's side of an exchange. */
#pragma once

#include "daemon/services/exchange.h"

extern const td_protocol td_native_protocol;

/* The program's results, without data. NULL if the arena is out of memory. */
pb_tensor **td_describe_results(td_exchange *exchange);
