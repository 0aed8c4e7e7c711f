/* The graph that an op, run or infer on a command line means.
 *
 * Its subject is the input that can change from call to call: an op's IN, or the only input of a
 * graph or a model that is not given as NAME=IN. All other inputs are opened once. */
#pragma once

#include <jansson.h>
#include <tensord/inference.h>

#include "client/cli/calls/fit.h"
#include "client/cli/calls/targets.h"
#include "graphfile/graph_file.h"

/* It points into itself, so it must not move. */
typedef struct request {
    td_graph graph;

    td_step op_steps[MOST_OP_STEPS];
    td_graph_file file;
    td_model_list *model;
    const char **model_names; /* of its inputs, and then its outputs */
    td_names output_names;
    td_input *inputs, *subject;
    source *sources;
    json_t *spared; /* a set of the files that it reads */
} request;

/* `client` is as for mapping_allocate. Close the request even if this fails. */
td_code request_open(request *r, const options *o, td_client *client, td_error *error);

/* No output whose name tensorctl makes up will replace this IN. Opening the request does so for
 * those on the command line. */
void request_spare(request *r, const char *word);

/* Any thread may call this. Close the source even if it fails. */
td_code request_open_subject(const request *r, const options *o, const char *word,
                             td_client *client, source *subject, td_error *error);

/* Completes the graph, which then borrows the subject and the targets. `name` is that of one call
 * among many, whose outputs go into a folder; else NULL. Clear the targets even if this fails. */
td_code request_prepare(request *r, const options *o, const source *subject, const char *name,
                        targets *t, td_error *error);

/* Takes a zeroed one too. */
void request_close(request *r);

/* What a request needs besides, to make its only call. */
typedef struct only_call {
    source subject;
    targets targets;
} only_call;

/* Opens and prepares. Close the call even if this fails. */
td_code only_call_open(only_call *c, request *r, const options *o, td_client *client,
                       td_error *error);
void only_call_close(only_call *c);
