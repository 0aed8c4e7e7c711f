/* tensorctl's command line. */
#pragma once

#include <tensord/client.h>

#include "client/cli/formats/hints.h"
#include "core/parse.h"

/* Bits, so that an option can list the commands that take it. */
typedef enum command {
    POOL = 1 << 0,
    REDUCE = 1 << 1,
    CONTRACT = 1 << 2,
    RUN = 1 << 3,
    VALIDATE = 1 << 4,
    BENCH = 1 << 5,
    PUT = 1 << 6,
    GET = 1 << 7,
    RM = 1 << 8,
    LS = 1 << 9,
    SHOW = 1 << 10,
    BACKENDS = 1 << 11,
    MODELS = 1 << 12,
    INFER = 1 << 13,
    STATUS = 1 << 14,
    CONVERT = 1 << 15,
} command;

enum { OPS = POOL | REDUCE | CONTRACT, ALL_COMMANDS = 2 * CONVERT - 1 };

/* How the inputs of a benchmark travel. */
typedef enum transport { FASTEST, INLINE, SHARED, RESIDENT, TRANSPORT_END } transport;
extern const char *const transport_names[TRANSPORT_END];

/* Strings point into argv. */
typedef struct options {
    unsigned commands;     /* one, or validate or bench and an op or run */
    char *const *operands; /* the words after the command, up to a NULL */
    bool help, version;

    td_client_options client;
    bool standalone, json;

    td_op op; /* a pool lacks its pads, since its input can change its number of axes */
    td_pads pads;
    bool has_layout;
    const char *backend;
    const char *graph; /* the path of run's file */

    char *const *inputs; /* an op's INs, or the [NAME=]INs of run or infer, up to a NULL */
    const char *input;   /* the first IN without a name; see request.h */
    bool is_batch, frames;
    const char *mask;
    read_hints reading;
    td_quant quant;

    const char *output, *indices;
    const struct format *out_format;
    const char *slice; /* of a heat map */

    const char *resident; /* what put, get and rm name, without an @ */
    double ttl_seconds;

    const char *models;        /* the folder of a private daemon */
    const char *load, *unload; /* names of models */

    transport transport;
    int64_t concurrency;
    double seconds;
} options;

td_code parse_options(int argc, char **argv, options *parsed, td_error *error);

/* For some commands, or for 0 the overview. */
void print_help(unsigned commands);
