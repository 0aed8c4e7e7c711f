/* The commands for served models. */
#pragma once

#include "client/cli/request.h"

command_fn models_command, infer_command;

/* request_open's part for infer. It asks the daemon what the model takes. */
td_code open_model_request(request *r, const options *o, td_client *client, td_error *error);
