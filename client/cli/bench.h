/* tensorctl bench. */
#pragma once

#include "client/cli/options.h"

/* Calls in a closed loop from each of options.concurrency threads, and prints the timings. */
td_code bench(const options *o, const td_graph *graph, td_error *error);
