/* --help, from the tables. The manual page and the shells' completions are made from its text. */
#include "client/cli/arguments/option_table.h"
#include "client/cli/formats/format.h"

static void print_options(unsigned commands, bool common)
{
    enum { COLUMN = 23 };
    for (const option_facts *option = option_table; option->name; option++) {
        if ((option->commands == ALL_COMMANDS) != common || !(option->commands & commands))
            continue;
        char synopsis[96];
        const int length = snprintf(synopsis, sizeof synopsis, "--%s%s%s", option->name,
                                    is_optional(option) ? "[=" : " ",
                                    option->argument ? option->argument + is_optional(option) : "");
        if (length >= COLUMN)
            printf("  %s\n", synopsis);
        printf("  %-*s %s\n", COLUMN, length >= COLUMN ? "" : synopsis, option->help);
    }
}

void print_help(unsigned commands)
{
    if (!commands)
        puts("Usage: tensorctl [OPTION]... COMMAND\n"
             "Runs ops on a tensord daemon. IN is a file (.npy, .npz, .safetensors, .pb, PNG, "
             "JPEG,\n"
             "WAV, CSV, TSV, JSON or raw bytes), FILE:KEY for a part of one, - for standard input, "
             "or\n"
             "@NAME for a resident tensor, with views such as @frames[3] or @frames[2:5]. OUT is\n"
             "written as its extension says: " WRITTEN_FORMATS ".\n");
    for (const command_facts *c = command_table; c->name; c++) {
        if (!commands)
            printf("  %-10s %s\n", c->name, c->summary);
        else if (c->command & commands)
            printf("Usage: tensorctl %s [OPTION]... %s\n%s. For example:\n  tensorctl %s\n",
                   c->name, c->operands, c->summary, c->example);
    }
#define MODE_WORD(id, name) " " name
    if (commands & REDUCE)
        puts("Modes:" TD_REDUCE_MODES(MODE_WORD));
    putchar('\n');
    print_options(commands, false);
    print_options(ALL_COMMANDS, true);
    puts("\nExit status: 0 done, 1 refused or failed, 2 wrong usage, 3 daemon unreachable.");
}
