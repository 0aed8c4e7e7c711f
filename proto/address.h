/* HOST:PORT, as the daemon and its clients both read it. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include <tensord/status.h>

/* A name means its IPv4 address, which clients try whatever else it has. IPv6 goes in brackets. */
td_code td_resolve(const char *address, struct sockaddr_storage *resolved, td_error *error);

/* Takes an address of IPv4 or IPv6. */
bool td_is_loopback(const struct sockaddr_storage *address);
