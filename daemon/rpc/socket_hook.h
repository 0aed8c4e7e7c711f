/* Shows the daemon the sockets of TLS ports, which gRPC binds and accepts by itself. */
#pragma once

#include "daemon/rpc/peers.h"

/* The channel argument for the process's one server. Its connections are counted in `peers`. */
grpc_arg td_socket_hook(td_peers *peers);

/* The descriptor with which gRPC listens on the port that it was given last. */
int td_socket_hook_listener(void);
