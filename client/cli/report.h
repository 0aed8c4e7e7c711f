/* Replies and tensors on standard output, for people or as JSON. */
#pragma once

#include <jansson.h>

#include <tensord/client.h>

/* Takes the value, and prints it on one line. */
td_code print_json(json_t *value, td_error *error);

/* Without `with_data`, only JSON says anything. */
td_code print_output(const td_output *output, bool with_data, bool json, td_error *error);

/* Outputs whose target is not NULL are already saved, and so have no data printed. */
td_code print_results(const td_reply *reply, const char *const *targets, bool json,
                      td_error *error);

td_code print_verdicts(const td_reply *reply, const td_graph *graph, bool json, td_error *error);
td_code print_backends(const td_reply *reply, bool json, td_error *error);
td_code print_residents(const td_reply *reply, bool json, td_error *error);
