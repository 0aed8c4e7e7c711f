/* What the blocking calls need of streams. */
#pragma once

#include "client/lib/connection.h"
#include "client/lib/errand.h"

/* Takes a planned errand, leaving it zeroed, and runs it on a stream that the client keeps. */
td_code td_run_on_stream(td_client *client, td_errand *errand, td_reply **reply, td_error *error);

void td_close_kept_streams(td_client *client);
