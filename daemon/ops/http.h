/* The HTTP port, with /healthz and /metrics. It has a thread of its own. */
#pragma once

#include "daemon/ops/vitals.h"

typedef struct MHD_Daemon td_http;

td_code td_http_start(const char *address, const td_vitals *vitals, td_http **http,
                      td_error *error);

/* Takes NULL too. */
void td_http_stop(td_http *http);
