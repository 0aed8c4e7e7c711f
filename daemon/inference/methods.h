/* What the methods of inference.GRPCInferenceService share. */
#pragma once

#include "daemon/models/loader.h"
#include "daemon/rpc/rpc.h"
#include "proto/inference/messages.h"

struct td_inference {
    td_loader *loader;
    struct td_named_region *regions; /* the poller's */
};

/* clang-format off */
#define TD_INFERENCE_METHODS(X)                                                                 \
    X(server_live) X(server_ready) X(server_metadata)                                           \
    X(model_ready) X(model_metadata) X(model_config) X(model_statistics)                        \
    X(model_infer) X(model_stream_infer)                                                        \
    X(repository_index) X(repository_load) X(repository_unload)                                 \
    X(region_status) X(region_register) X(region_unregister) X(cuda_status) X(cuda_unregister)
/* clang-format on */

#define TD_DECLARE_METHOD(name) extern const td_method td_##name##_method;
TD_INFERENCE_METHODS(TD_DECLARE_METHOD)
#undef TD_DECLARE_METHOD

/* A call that is answered at once, on the poller. */
typedef struct td_inquiry {
    td_engine *engine;
    td_identity caller;
    td_arena arena;    /* is checked afterwards */
    const void *asked; /* the request */
    void *answer;      /* an empty response; it is packed once the catalog may have changed */
} td_inquiry;

typedef td_code td_answer_fn(td_inquiry *inquiry, td_error *error);

void td_answer_inquiry(td_call *call, const td_message *message,
                       const ProtobufCMessageDescriptor *request,
                       const ProtobufCMessageDescriptor *response, td_answer_fn *answer);

/* Defines td_NAME_method for the RPC whose messages are STEM_request and STEM_response. */
#define TD_INQUIRY(name, rpc, stem, answer)                                        \
    static void on_##name(td_call *call, td_message *message)                      \
    {                                                                              \
        td_answer_inquiry(call, message, &inference__##stem##_request__descriptor, \
                          &inference__##stem##_response__descriptor, answer);      \
    }                                                                              \
    const td_method td_##name##_method = {TD_INFERENCE_METHOD(rpc), .received = on_##name}

/* Finds a part of a region that the caller has registered. On the poller. */
td_code td_find_registered(td_engine *engine, td_identity caller, const char *name, int64_t offset,
                           int64_t bytes, td_extent *extent, td_error *error);

void td_unregister_all(td_engine *engine);
