/* What each command asks of the daemon. */
#pragma once

#include "client/cli/calls/request.h"

/* Does a command's work. The client has not connected yet. */
typedef td_code command_fn(td_client *client, const options *o, td_error *error);

command_fn validate_command, bench_command;
command_fn put_command, get_command, convert_command, remove_command;
command_fn list_command, backends_command, models_command, show_command, status_command;

/* An op, run or infer that makes many calls. */
td_code run_batch(td_client *client, const options *o, request *r, td_error *error);
td_code run_frames(td_client *client, const options *o, request *r, td_error *error);

/* Opens a client, with a private daemon if that is asked for, and runs the command. */
td_code run_command(const options *given, td_error *error);

static inline void free_reply(td_reply **reply)
{
    td_reply_free(*reply);
}
