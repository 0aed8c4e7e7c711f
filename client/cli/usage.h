/* Options and operands that are each well formed, but cannot go together. */
#pragma once

#include "client/cli/options.h"

td_code check_usage(const options *o, td_error *error);
