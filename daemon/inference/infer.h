/* ModelInfer as a td_protocol: request.c reads its messages, and reply.c writes them. */
#pragma once

#include "daemon/inference/methods.h"
#include "daemon/services/exchange.h"

/* An exchange's context, once its message has unpacked. It lies in the request's arena. */
typedef struct td_infer {
    const pb_infer_request *message;
    const td_span *contents; /* of each of the message's inputs; empty unless it came typed */
    int64_t *classes;        /* for each of the message's outputs: how many, or 0 for the tensor */
} td_infer;

td_code td_infer_read(td_exchange *exchange, td_error *error);
td_code td_infer_decode_inputs(td_exchange *exchange, td_error *error);
td_code td_infer_pack_results(td_exchange *exchange, td_error *error);
bool td_infer_pack_failure(td_exchange *exchange, const td_error *failure);
