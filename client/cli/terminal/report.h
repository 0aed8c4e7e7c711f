/* Replies and tensors on standard output, for people or as JSON. */
#pragma once

#include <jansson.h>

#include <tensord/client.h>

enum { MOST_PRINTED = 1000 }; /* elements, before a tensor is cut to its edges */

typedef struct short_text {
    char text[24];
} short_text;

short_text size_text(size_t bytes);

/* Takes the value, and prints it on one line. */
td_code print_json(json_t *value, td_error *error);

/* Without `with_data`, only JSON says anything. */
td_code print_output(const td_output *output, bool with_data, bool json, td_error *error);

/* Outputs whose target is not NULL are already saved, and so have no data printed. `input` names
 * one call of many, or is NULL. */
td_code print_results(const td_reply *reply, const char *const *targets, const char *input,
                      bool json, td_error *error);

/* The same on one line, at once. */
td_code print_frame(const td_reply *reply, const char *const *targets, uint64_t frame, bool json,
                    td_error *error);

/* A tensor's JSON object, but for its data; and that object's members, printed. */
json_t *describe(const td_output *output);
td_code put_description(const td_output *output, td_error *error);

/* Text from a file, without the control characters that a terminal would obey. */
void put_name(const char *name);

td_code flush_printed(td_error *error);
void print_error(const td_error *error);
