/* The native service's methods that run graphs. */
#include "daemon/services/native.h"
#include "daemon/services/protocol.h"
#include "daemon/services/session.h"

static void execute(td_call *call, td_message *message)
{
    static const td_dialect dialect = {&td_native_protocol,
                                       &tensord__v1__execute_request__descriptor};
    td_session_received(call, message, &dialect);
}

static void stream(td_call *call, td_message *message)
{
    static const td_dialect dialect = {&td_native_protocol,
                                       &tensord__v1__execute_request__descriptor,
                                       .traffic = TD_MANY_REQUESTS};
    td_session_received(call, message, &dialect);
}

const td_method td_execute_method = {TD_METHOD("Execute"), TD_ANY_MESSAGE, sizeof(td_session),
                                     execute, td_session_cancel};
const td_method td_stream_method = {TD_METHOD("Stream"), TD_MANY_MESSAGES,
                                    sizeof(td_session),  stream,
                                    td_session_cancel,   td_session_drain};
