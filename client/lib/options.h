/* A client's options: those that the environment supplies, and the secrets that they name. */
#pragma once

#include <tensord/client.h>

#include "proto/channel.h"

/* Fills in what is unset, except for the default socket, and checks the numbers. */
td_code td_options_complete(td_client_options *options, td_error *error);

/* TLS if the options ask for it, and otherwise plaintext. */
td_code td_options_credentials(const td_client_options *options,
                               grpc_channel_credentials **credentials, td_error *error);

/* The value of the authorization header, which the caller owns. Not written if there is no token.
 */
td_code td_options_authorization(const td_client_options *options, char **header, td_error *error);
