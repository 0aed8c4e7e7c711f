/* What the blocking calls need of streams. */
#pragma once

#include "client/lib/connection.h"
#include "client/lib/errand.h"

/* Takes a planned errand, leaving it zeroed, and runs it on a stream with nothing pending. */
td_completion td_stream_run(td_stream *stream, td_errand *errand);
