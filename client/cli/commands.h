/* What each command asks of the daemon. */
#pragma once

#include "client/cli/request.h"

command_fn execute_command, validate_command, bench_command, models_command, backends_command;
command_fn put_command, get_command, remove_command, list_command;
command_fn show_command, convert_command, status_command;

/* The forms of execute_command that make many calls. */
td_code run_batch(td_client *client, const options *o, request *r, td_error *error);
td_code run_frames(td_client *client, const options *o, request *r, td_error *error);

/* Opens a client, with a private daemon if that is asked for, and runs the command. */
td_code run_command(const options *given, td_error *error);
