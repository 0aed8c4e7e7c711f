/* The methods that run models. */
#include "daemon/inference/infer.h"

#include "daemon/services/session.h"

static const td_protocol protocol = {td_infer_read, td_infer_pack_results, td_infer_pack_failure,
                                     td_infer_decode_inputs};

static void infer(td_call *call, td_message *message)
{
    static const td_dialect dialect = {&protocol};
    td_session_received(call, message, &dialect);
}

static void stream_infer(td_call *call, td_message *message)
{
    static const td_dialect dialect = {&protocol, .traffic = TD_MANY_REQUESTS, .keeps_order = true};
    td_session_received(call, message, &dialect);
}

const td_method td_model_infer_method = {TD_INFERENCE_METHOD("ModelInfer"), TD_ANY_MESSAGE,
                                         sizeof(td_session), infer, td_session_cancel};
const td_method td_model_stream_infer_method = {TD_INFERENCE_METHOD("ModelStreamInfer"),
                                                TD_MANY_MESSAGES,
                                                sizeof(td_session),
                                                stream_infer,
                                                td_session_cancel,
                                                td_session_drain};
