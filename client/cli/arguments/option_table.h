/* The commands and options, from which both the parser and the help are made. */
#pragma once

#include "client/cli/arguments/options.h"

enum { ANY_NUMBER = INT32_MAX };

typedef struct command_facts {
    const char *name;
    command command;
    int least_operands, most_operands;
    const char *operands, *summary, *example; /* the tests run the example */
} command_facts;

/* Everything that options set, before the command decides which op it makes. */
typedef struct draft {
    options options;
    td_pool pool;
    td_reduce reduce; /* also for contract */
} draft;

typedef struct option_facts {
    const char *name;
    const char *argument; /* NULL for none; in square brackets if it is optional */
    unsigned commands;

    /* Stores the argument at `offset` in the draft. Returns NULL, or what it should have been. */
    const char *(*read)(const char *argument, void *target);
    size_t offset;
    const char *help;
} option_facts;

static inline bool is_optional(const option_facts *option)
{
    return option->argument && option->argument[0] == '[';
}

/* Each ends with an empty entry. */
extern const command_facts command_table[];
extern const option_facts option_table[];
