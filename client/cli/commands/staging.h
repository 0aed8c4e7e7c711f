/* A graph whose data is placed once, for a benchmark that calls it many times. */
#pragma once

#include "client/cli/arguments/options.h"

typedef struct staging {
    td_graph graph;
    transport transport; /* never FASTEST */

    td_client *client;
    td_input *inputs;
    td_destination *destinations;
    struct placed *placed; /* what must be freed or removed */
    size_t placed_count;
} staging;

/* SHARED moves the inputs to shared memory, and has the outputs written there. RESIDENT puts the
 * inputs on the daemon, where they expire some time after `seconds` if nothing removes them.
 * Unstage it even if this fails. */
td_code stage(staging *s, td_client *client, const td_graph *graph, transport way, double seconds,
              td_error *error);

/* Takes a zeroed one too. */
void unstage(staging *s);
