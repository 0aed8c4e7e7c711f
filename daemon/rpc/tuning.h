/* How the daemon sets gRPC up. */
#pragma once

#include "daemon/settings.h"
#include "proto/channel.h"

/* Before any thread starts. */
void td_prepare_grpc(void);

grpc_server *td_create_grpc_server(const td_settings *settings);
