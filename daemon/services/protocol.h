/* The native service's side of an exchange. */
#pragma once

#include "daemon/services/exchange.h"

extern const td_protocol td_native_protocol;

/* The program's results, without data. NULL if the arena is out of memory. */
pb_tensor **td_describe_results(td_exchange *exchange);

/* For the service's other requests, which have no tensors. Refuses a field that is not known. */
td_code td_unpack_known(td_arena *arena, const td_message *message,
                        const ProtobufCMessageDescriptor *type, ProtobufCMessage **unpacked,
                        td_error *error);
