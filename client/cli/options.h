/* tensorctl's command line. */
#pragma once

#include <tensord/client.h>

/* Bits, so that an option can list the commands that take it. */
typedef enum command {
    POOL = 1 << 0,
    REDUCE = 1 << 1,
    CONTRACT = 1 << 2,
    VALIDATE = 1 << 3,
    BENCH = 1 << 4,
    SHOW = 1 << 5,
    BACKENDS = 1 << 6,
} command;

enum { OPS = POOL | REDUCE | CONTRACT, ALL_COMMANDS = 2 * BACKENDS - 1 };

/* Strings point into argv. */
typedef struct options {
    unsigned commands; /* one, or validate or bench and an op */
    bool help, version;

    td_client_options client;
    bool standalone, json;

    td_op op;
    const char *backend;
    const char *input, *mask, *output, *indices;
    td_dtype dtype; /* what the input's elements really are */
    td_quant quant;

    int64_t concurrency;
    double seconds;
} options;

td_code parse_options(int argc, char **argv, options *parsed, td_error *error);

/* For some commands, or for 0 the overview. */
void print_help(unsigned commands);
