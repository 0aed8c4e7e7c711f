/* How the daemon sets gRPC up. */
#pragma once

#include "daemon/rpc/peers.h"

/* Before any thread starts, and once the log has its level. */
void td_prepare_grpc(void);

grpc_server *td_create_grpc_server(const td_settings *settings, td_peers *peers);
