/* The one conversion between protobuf messages and core types.
 *
 * Results borrow from what they were made from, and from the arena. */
#pragma once

#include <tensord/graph.h>

#include "proto/arena.h"
#include "proto/sharing.h"
#include "proto/tensord/v1/tensord.pb-c.h"

#define TD_METHOD(name) "/tensord.v1.Tensord/" name

/* Metadata in which a client may give its first message's size, to be refused before it sends it.
 */
#define TD_SIZE_KEY "tensord-bytes"

/* ExecuteRequest's, to find the id of one that does not unpack. */
enum { TD_ID_FIELD = 6 };

typedef Tensord__V1__Tensor pb_tensor;
typedef Tensord__V1__Extent pb_extent;
typedef Tensord__V1__View pb_view;
typedef Tensord__V1__Step pb_step;
typedef Tensord__V1__Destination pb_destination;
typedef Tensord__V1__ExecuteRequest pb_execute_request;
typedef Tensord__V1__ExecuteResponse pb_execute_response;
typedef Tensord__V1__ValidateResponse pb_validate_response;
typedef Tensord__V1__ListBackendsResponse pb_backends_response;
typedef Tensord__V1__ListResponse pb_list_response;
typedef Tensord__V1__StatusResponse pb_status_response;
typedef Tensord__V1__Traffic pb_traffic;
typedef Tensord__V1__Outcome pb_outcome;

static inline uint64_t td_count_outcomes(const pb_traffic *traffic, bool with_successes)
{
    uint64_t count = 0;
    for (size_t i = 0; i < traffic->n_outcomes; i++)
        if (with_successes || traffic->outcomes[i]->code != TD_OK)
            count += traffic->outcomes[i]->count;
    return count;
}

/* These leave tensor data alone: see wire.h. Messages name a tensor as FIELD[INDEX]. */
td_code td_decode_spec(const pb_tensor *message, const char *field, size_t index, td_spec *spec,
                       td_error *error);
td_code td_decode_graph(td_arena *arena, const pb_execute_request *message, td_graph *graph,
                        td_error *error);
td_code td_decode_sharing(td_arena *arena, const pb_execute_request *message, td_sharing *sharing,
                          td_error *error);
td_extent td_decode_extent(const pb_extent *message);

/* Check the arena afterwards. */
void td_encode_spec(td_arena *arena, const char *name, const td_spec *spec, pb_tensor *message);
pb_extent *td_encode_extent(td_arena *arena, td_extent extent);

/* Fails for a list that is longer than its array. Only resident inputs keep their views. */
td_code td_encode_graph(td_arena *arena, const td_graph *graph, pb_execute_request *message,
                        td_error *error);
