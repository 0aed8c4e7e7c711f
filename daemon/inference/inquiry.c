#include "daemon/inference/methods.h"

#include "core/error.h"

static td_code inquire(td_inquiry *inquiry, const td_message *message,
                       const ProtobufCMessageDescriptor *request, td_answer_fn *answer,
                       td_error *error)
{
    ProtobufCMessage *asked;
    if (!inquiry->answer)
        return td_out_of_memory(error);
    TD_TRY(td_wire_unpack(&inquiry->arena, message->bytes, request, &asked, NULL, error));
    inquiry->asked = asked;
    return answer(inquiry, error);
}

void td_answer_inquiry(td_call *call, const td_message *message,
                       const ProtobufCMessageDescriptor *request,
                       const ProtobufCMessageDescriptor *response, td_answer_fn *answer)
{
    td_inquiry inquiry = {td_call_context(call), td_call_caller(call)->identity};
    td_error error;
    inquiry.answer = td_arena_message(&inquiry.arena, response);
    if (inquire(&inquiry, message, request, answer, &error) == TD_OK)
        td_call_reply(call, td_wire_pack(&inquiry.arena, inquiry.answer, NULL));
    else
        td_call_end(call, NULL, &error);
    td_arena_clear(&inquiry.arena);
}
