/* One request to run a graph: how each of its tensors travels, there and back. */
#pragma once

#include "client/lib/connection.h"
#include "client/lib/reply.h"
#include "proto/chunks.h"

/* From this size, copying tensors into shared memory is faster than sending them. */
enum { TD_STAGING_BYTES = 32 << 10 };

/* Starts zeroed. */
typedef struct td_errand {
    td_arena arena;
    pb_execute_request message;
    td_graph graph;               /* borrows from the caller's until it is packed */
    td_destination *destinations; /* the graph's, and the errand's own */
    bool knows_outputs;           /* which takes every input's shape */
    bool reads_residents, stores;
    size_t input_bytes, output_bytes;
    size_t room_bytes; /* for outputs that could come through a lent block */

    uint64_t era; /* of the regions that it names */
    td_block *staged, *room;
    bool is_answered; /* so the daemon has done with those */
    td_owned_reply *reply;
    td_inflow inflow;
} td_errand;

/* Makes the message without any data, with the views of the caller's own tensors taken. */
td_code td_errand_describe(td_errand *errand, const td_graph *graph, td_error *error);

/* Describes and validates the graph, and measures it as far as that can be done here. */
td_code td_errand_plan(td_errand *errand, const td_graph *graph, td_error *error);

/* Shares what is worth sharing. The flow refers to the rest of the inputs' data. */
td_code td_errand_pack(td_errand *errand, td_blocks *blocks, td_outflow *flow, td_error *error);

/* Reads a response that was unpacked into `reply`. Chunks must then fill the inflow. */
td_code td_errand_read(td_errand *errand, const pb_execute_response *response, const td_span *data,
                       td_error *error);

static inline td_route td_errand_route(const td_errand *errand)
{
    return errand->reads_residents || errand->stores ? TD_TO_HOME : TD_TO_ANY;
}

/* Whether it is harmless to repeat, and failed only because a daemon has gone. */
bool td_errand_may_repeat(const td_errand *errand, td_blocks *blocks, td_code code, bool was_lost);

/* Undoes the packing, and any part of a reply. The message is read back from what was `sent`, since
 * the caller's graph may be gone. */
td_code td_errand_rewind(td_errand *errand, const grpc_byte_buffer *sent, td_error *error);

void td_errand_clear(td_errand *errand);
