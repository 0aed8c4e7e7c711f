/* A status in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "proto/messages.h"

void td_print_prometheus(const pb_status_response *status, FILE *out);
