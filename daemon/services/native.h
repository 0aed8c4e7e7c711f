/* tensord.v1.Tensord. The context of its methods is a td_engine. */
#pragma once

#include "daemon/engine.h"
#include "daemon/rpc/rpc.h"
#include "proto/messages.h"

extern const td_method td_execute_method, td_validate_method, td_list_backends_method;

/* Lowers an ExecuteRequest to a compiled request, with a span for each input's data. */
td_code td_lower_request(td_arena *arena, const td_engine *engine, const grpc_byte_buffer *message,
                         td_request *request, td_span **data, td_error *error);

/* The program's results, without data. NULL if the arena is out of memory. */
pb_tensor **td_describe_results(td_arena *arena, const td_program *program);
