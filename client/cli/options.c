#include "client/cli/options.h"

#include <getopt.h>
#include <string.h>

#include "client/cli/option_table.h"
#include "client/cli/resident.h"
#include "client/cli/usage.h"
#include "core/error.h"

enum { MOST_OPTIONS = 64, FIRST_CODE = 256 }; /* getopt's code is FIRST_CODE + the table's index */

static bool is_optional(const option_facts *option)
{
    return option->argument && option->argument[0] == '[';
}

static int index_of(const char *name)
{
    int index = 0;
    while (option_table[index].name && strcmp(option_table[index].name, name) != 0)
        index++;
    return index;
}

/* Sets a bit in `given` for each option that is there, and leaves optind at the other words. */
static td_code read_options(int argc, char **argv, draft *d, uint64_t *given, td_error *error)
{
    struct option known[MOST_OPTIONS + 1] = {0};
    for (int i = 0; option_table[i].name; i++) {
        const option_facts *option = &option_table[i];
        known[i] = (struct option){option->name,
                                   !option->argument     ? no_argument
                                   : is_optional(option) ? optional_argument
                                                         : required_argument,
                                   NULL, FIRST_CODE + i};
    }
    for (int code; (code = getopt_long(argc, argv, ":ho:", known, NULL)) != -1;) {
        if (code == ':')
            return td_invalid(error, "%s needs a value", td_quote(argv[optind - 1]).text);
        if (code == '?' && optopt >= FIRST_CODE)
            return td_invalid(error, "--%s takes no value", option_table[optopt - FIRST_CODE].name);
        if (code == '?')
            return td_invalid(
                error, "there is no option %s",
                td_quote(optopt ? (char[]){'-', (char)optopt, 0} : argv[optind - 1]).text);

        const int index = code == 'h'   ? index_of("help")
                          : code == 'o' ? index_of("output")
                                        : code - FIRST_CODE;
        const option_facts *option = &option_table[index];
        const char *expected = option->read(optarg, (char *)d + option->offset);
        if (expected)
            return td_invalid(error, "--%s is %s; it must be %s", option->name,
                              td_quote(optarg).text, expected);
        *given |= UINT64_C(1) << index;
    }
    return TD_OK;
}

/* Reads one command, and a second after validate or bench. */
static td_code read_commands(char ***words, const command_facts **last, options *o, td_error *error)
{
    for (; **words && !(o->commands & ~(unsigned)(VALIDATE | BENCH)); ++*words) {
        const command_facts *c = command_table;
        while (c->name && strcmp(c->name, **words) != 0)
            c++;
        if (!c->name)
            return td_invalid(error, "there is no command %s", td_quote(**words).text);
        if (o->commands && !(c->command & (OPS | RUN | INFER)))
            break;
        o->commands |= c->command;
        o->run = o->run ? o->run : c->run;
        *last = c;
    }
    return TD_OK;
}

static td_code check_mode(const char *mode, const char *expected, td_error *error)
{
    return expected
               ? td_invalid(error, "the mode is %s; it must be %s", td_quote(mode).text, expected)
               : TD_OK;
}

static td_code make_pool(draft *d, const char *mode, td_error *error)
{
    td_pool *pool = &d->pool;
    TD_TRY(check_mode(mode, td_parse_pool_mode(mode, &pool->mode), error));
    if ((pool->kernel.count > 0) + (pool->adaptive.count > 0) + pool->global != 1)
        return td_invalid(error, "pool needs exactly one of --kernel, --global and --adaptive");
    TD_TRY(td_pool_set_pads(pool, &d->pads, "--pad", error));
    pool->skip_nan = d->reduce.skip_nan;
    pool->indices = d->options.indices != NULL;
    d->options.op = (td_op){TD_OP_POOL, .pool = *pool};
    return TD_OK;
}

static td_code make_reduce(draft *d, const char *mode, td_error *error)
{
    TD_TRY(check_mode(mode, td_parse_reduce_mode(mode, &d->reduce.mode), error));
    d->options.op = (td_op){TD_OP_REDUCE, .reduce = d->reduce};
    return TD_OK;
}

static td_code make_contract(draft *d, const char *mode, td_error *error)
{
    td_reduce *reduce = &d->reduce;
    TD_TRY(check_mode(mode, td_parse_contract_mode(mode, &reduce->mode), error));
    d->options.op = (td_op){TD_OP_CONTRACT, .contract = {reduce->mode, reduce->out_dtype,
                                                         reduce->axes, reduce->skip_nan}};
    return reduce->axes.count ? TD_OK : td_invalid(error, "contract needs --axes");
}

static td_code read_operands(draft *d, command last, char **words, td_error *error)
{
    options *o = &d->options;
    if (last & (OPS | PUT))
        o->input = words[1];
    if (last & (PUT | GET | RM))
        o->resident = words[0] + is_resident(words[0]);
    switch (last) {
    case POOL: return make_pool(d, words[0], error);
    case REDUCE: return make_reduce(d, words[0], error);
    case CONTRACT: return make_contract(d, words[0], error);
    case SHOW: o->input = words[0]; break;
    case RUN:
        o->graph = words[0];
        o->bindings = words + 1;
        break;
    default: break;
    }
    return TD_OK;
}

static td_code read_words(char **words, draft *d, uint64_t given, td_error *error)
{
    options *o = &d->options;
    const command_facts *last = NULL;
    if (*words && strcmp(*words, "help") == 0) {
        o->help = true;
        words++;
    }
    TD_TRY(read_commands(&words, &last, o, error));
    if (o->help || o->version)
        return TD_OK;
    if (!last)
        return td_invalid(error, "a command is needed");
    if (last->command & (VALIDATE | BENCH))
        return td_invalid(error, "%s must be followed by pool, reduce, contract, run or infer",
                          last->name);

    int count = 0;
    while (words[count])
        count++;
    if (count < last->least_operands)
        return td_invalid(error, "%s takes %s", last->name, last->operands);
    if (count > last->most_operands)
        return td_invalid(error, "%s is one argument too many",
                          td_quote(words[last->most_operands]).text);
    o->operands = words;
    for (int i = 0; option_table[i].name; i++)
        if (given >> i & 1 && !(option_table[i].commands & o->commands))
            return td_invalid(error, "%s does not take --%s", last->name, option_table[i].name);
    TD_TRY(read_operands(d, last->command, words, error));
    return check_usage(o, error);
}

td_code parse_options(int argc, char **argv, options *parsed, td_error *error)
{
    draft d = {.options = {.concurrency = 1, .seconds = 1}};
    uint64_t given = 0;
    TD_TRY(read_options(argc, argv, &d, &given, error));
    TD_TRY(read_words(argv + optind, &d, given, error));
    *parsed = d.options;
    return TD_OK;
}

static void print_options(unsigned commands, bool common)
{
    for (const option_facts *option = option_table; option->name; option++) {
        if ((option->commands == ALL_COMMANDS) != common || !(option->commands & commands))
            continue;
        char synopsis[64];
        snprintf(synopsis, sizeof synopsis, "--%s%s%s", option->name,
                 is_optional(option) ? "[=" : " ",
                 option->argument ? option->argument + is_optional(option) : "");
        printf("  %-23s %s\n", synopsis, option->help);
    }
}

void print_help(unsigned commands)
{
    if (!commands)
        puts("Usage: tensorctl [OPTION]... COMMAND\n"
             "Runs ops on a tensord daemon. IN is a .npy file, - for standard input, or @NAME for\n"
             "a resident tensor, with views such as @frames[3] or @frames[2:5].\n");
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
