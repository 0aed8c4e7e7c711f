/* Options and operands that are each well formed, but cannot go together. */
#pragma once

#include "client/cli/arguments/options.h"

td_code check_usage(const options *o, td_error *error);

/* Only a graph or a model tells whether its several INs are a batch, so for those this comes later.
 */
td_code check_batch(const options *o, td_error *error);
