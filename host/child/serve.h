/* The child's end of a channel. */
#pragma once

#include "host/protocol.h"

/* Starts a thread that carries out the channel's orders. The first message brings the desk. */
bool td_serve_channel(const td_module *module, int socket);
