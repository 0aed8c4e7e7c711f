#include "client/cli/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "client/cli/option_table.h"
#include "core/error.h"

enum { MOST_OPTIONS = 64, FIRST_CODE = 256 }; /* getopt's code is FIRST_CODE + the table's index */

#define MODE_WORD(id, name) " " name
static const char reduce_modes[] = TD_REDUCE_MODES(MODE_WORD);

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
        if (o->commands && !(c->command & OPS))
            break;
        o->commands |= c->command;
        *last = c;
    }
    return TD_OK;
}

static td_code split_pads(draft *d, td_error *error)
{
    const int64_t axes = d->pool.kernel.count, count = d->pad_count;
    const bool has_ends = axes > 0 && count == 2 * axes;
    if (axes > 0 && count > 1 && count != axes && !has_ends)
        return td_invalid(error,
                          "--pad has %" PRId64 " values; with this kernel it must have 1, %" PRId64
                          " or %" PRId64,
                          count, axes, 2 * axes);
    td_pool *pool = &d->pool;
    pool->pad_begin.count = pool->pad_end.count = has_ends ? axes : td_min(count, TD_MAX_SPATIAL);
    for (int i = 0; i < pool->pad_begin.count; i++) {
        pool->pad_begin.at[i] = d->pads[i];
        pool->pad_end.at[i] = d->pads[has_ends ? axes + i : i];
    }
    return TD_OK;
}

static td_code make_pool(draft *d, const char *mode, td_error *error)
{
    td_pool *pool = &d->pool;
    pool->mode = td_pool_mode_from_name(mode);
    if (!pool->mode)
        return td_invalid(error, "the mode is %s; pool takes max, avg, l2 or lp",
                          td_quote(mode).text);
    if ((pool->kernel.count > 0) + (pool->adaptive.count > 0) + pool->global != 1)
        return td_invalid(error, "pool needs exactly one of --kernel, --global and --adaptive");
    TD_TRY(split_pads(d, error));
    pool->skip_nan = d->reduce.skip_nan;
    pool->indices = d->options.indices != NULL;
    d->options.op = (td_op){TD_OP_POOL, .pool = *pool};
    return TD_OK;
}

static td_code make_reduction(draft *d, const char *mode, td_error *error)
{
    td_reduce *reduce = &d->reduce;
    reduce->mode = td_reduce_mode_from_name(mode);
    if (d->options.commands & REDUCE) {
        d->options.op = (td_op){TD_OP_REDUCE, .reduce = *reduce};
        return reduce->mode ? TD_OK
                            : td_invalid(error, "the mode is %s; reduce takes one of%s",
                                         td_quote(mode).text, reduce_modes);
    }
    if (!reduce->mode || reduce->mode > TD_REDUCE_MAX)
        return td_invalid(error, "the mode is %s; contract takes sum, product, all, any or max",
                          td_quote(mode).text);
    d->options.op = (td_op){TD_OP_CONTRACT, .contract = {reduce->mode, reduce->out_dtype,
                                                         reduce->axes, reduce->skip_nan}};
    return reduce->axes.count ? TD_OK : td_invalid(error, "contract needs --axes");
}

static bool is_stream(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static td_code check_combination(const options *o, uint64_t given, const char *command_name,
                                 td_error *error)
{
    for (int i = 0; option_table[i].name; i++)
        if (given >> i & 1 && !(option_table[i].commands & o->commands))
            return td_invalid(error, "%s does not take --%s", command_name, option_table[i].name);
    if (o->standalone && o->client.server)
        return td_invalid(error, "--standalone and --server exclude each other");
    if (o->output && o->indices && strcmp(o->output, o->indices) == 0)
        return td_invalid(error, "--output and --indices name the same file");
    if (is_stream(o->input) && is_stream(o->mask))
        return td_invalid(error, "only one of the input and --mask can be -");
    if ((is_stream(o->output) && o->json) || (is_stream(o->indices) && (o->json || !o->output)))
        return td_invalid(error, "standard output cannot carry both a .npy file and text");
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
        return td_invalid(error, "%s must be followed by pool, reduce or contract", last->name);

    const int wanted = last->command & OPS ? 2 : last->command == SHOW;
    for (int i = 0; i < wanted; i++)
        if (!words[i])
            return td_invalid(error, "%s takes %s", last->name, last->operands);
    if (words[wanted])
        return td_invalid(error, "%s is one argument too many", td_quote(words[wanted]).text);
    o->input = wanted ? words[wanted - 1] : NULL;
    TD_TRY(check_combination(o, given, last->name, error));
    if (last->command & OPS)
        TD_TRY((last->command == POOL ? make_pool : make_reduction)(d, words[0], error));
    return TD_OK;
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
        puts("Usage: tensorctl [OPTION]... COMMAND\nRuns ops on a tensord daemon. IN is a .npy "
             "file, or - for standard input.\n");
    for (const command_facts *c = command_table; c->name; c++) {
        if (!commands)
            printf("  %-10s %s\n", c->name, c->summary);
        else if (c->command & commands)
            printf("Usage: tensorctl %s [OPTION]... %s\n%s. For example:\n  tensorctl %s\n",
                   c->name, c->operands, c->summary, c->example);
    }
    if (commands & REDUCE)
        printf("Modes:%s\n", reduce_modes);
    putchar('\n');
    print_options(commands, false);
    print_options(ALL_COMMANDS, true);
    puts("\nExit status: 0 done, 1 refused or failed, 2 wrong usage, 3 daemon unreachable.");
}
