/* What each command asks of the daemon. */
#pragma once

#include "client/cli/options.h"

command_fn execute_command, validate_command, bench_command, transfer_command, list_command,
    remove_command;

/* Opens a client, with a private daemon if that is asked for, and runs the command. */
td_code run_command(const options *given, td_error *error);
