/* What each command asks of the daemon. */
#pragma once

#include "client/cli/options.h"

td_code run_command(const options *given, td_error *error);
