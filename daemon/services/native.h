/* The methods of tensord.v1.Tensord. Their context is a td_engine. */
#pragma once

#include "daemon/rpc/rpc.h"

extern const td_method td_execute_method, td_stream_method, td_validate_method,
    td_list_backends_method, td_put_method, td_get_method, td_list_method, td_remove_method;
