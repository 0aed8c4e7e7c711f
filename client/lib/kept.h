/* The idle streams that a client keeps for its blocking calls. */
#pragma once

#include "client/lib/stream.h"

/* Takes a planned errand, leaving it zeroed. */
td_code td_run_on_stream(td_client *client, td_errand *errand, td_reply **reply, td_error *error);

void td_close_kept_streams(td_client *client);
