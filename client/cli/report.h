/* Replies and tensors on standard output, for people or as JSON. */
#pragma once

#include <jansson.h>

#include <tensord/client.h>

/* Takes the value, and prints it on one line. */
td_code print_json(json_t *value, td_error *error);

td_code print_tensor(const td_tensor *tensor, bool json, td_error *error);

/* Outputs whose path is not NULL are already saved, and so are not printed. */
td_code print_results(const td_reply *reply, const char *const paths[TD_MAX_OPERANDS], bool json,
                      td_error *error);

td_code print_verdicts(const td_reply *reply, bool json, td_error *error);
td_code print_backends(const td_reply *reply, bool json, td_error *error);
