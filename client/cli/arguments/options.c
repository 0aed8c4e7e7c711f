#include "client/cli/arguments/options.h"

#include <getopt.h>
#include <string.h>

#include "client/cli/arguments/binding.h"
#include "client/cli/arguments/option_table.h"
#include "client/cli/arguments/suggest.h"
#include "client/cli/arguments/usage.h"
#include "client/cli/files/place.h"
#include "core/error.h"

enum { MOST_OPTIONS = 128, FIRST_CODE = 256 }; /* getopt's code is FIRST_CODE + the table's index */

static int index_of(const char *name)
{
    int index = 0;
    while (option_table[index].name && strcmp(option_table[index].name, name) != 0)
        index++;
    return index;
}

static td_code unknown_option(const char *word, td_error *error)
{
    char names[MOST_OPTIONS * 24] = "", typed[64];
    for (const option_facts *option = option_table; option->name; option++)
        snprintf(strchr(names, 0), sizeof names - strlen(names), "--%s ", option->name);
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
    return td_invalid(error, "there is no option %s%s", td_quote(word).text,
                      suggest(typed, names).text);
}

static td_code unknown_command(const char *word, td_error *error)
{
    char names[512] = "";
    for (const command_facts *c = command_table; c->name; c++)
        snprintf(strchr(names, 0), sizeof names - strlen(names), "%s ", c->name);
    return td_invalid(error, "there is no command %s%s", td_quote(word).text,
                      suggest(word, names).text);
}

/* `expected` is NULL for a value that is right. */
static td_code check_value(const char *dashes, const char *name, const char *value,
                           const char *expected, td_error *error)
{
    if (!expected)
        return TD_OK;
    const bool lists_words = !strstr(expected, "such as") && strncmp(expected, "one to", 6) != 0;
    return td_invalid(error, "%s%s is %s; it must be %s%s", dashes, name, td_quote(value).text,
                      expected, suggest(value, lists_words ? expected : "").text);
}

/* Sets `given` for each option that is there, and leaves optind at the other words. */
static td_code read_options(int argc, char **argv, draft *d, bool *given, td_error *error)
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
            return unknown_option(optopt ? (char[]){'-', (char)optopt, 0} : argv[optind - 1],
                                  error);

        const int index = code == 'h'   ? index_of("help")
                          : code == 'o' ? index_of("output")
                                        : code - FIRST_CODE;
        const option_facts *option = &option_table[index];
        const char *expected = option->read(optarg, (char *)d + option->offset);
        TD_TRY(check_value("--", option->name, optarg, expected, error));
        given[index] = true;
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
            return unknown_command(**words, error);
        if (o->commands && !(c->command & (OPS | RUN | INFER)))
            break;
        o->commands |= c->command;
        *last = c;
    }
    return TD_OK;
}

static td_code check_mode(const char *mode, const char *expected, td_error *error)
{
    return check_value("", "the mode", mode, expected, error);
}

static td_code make_pool(draft *d, const char *mode, td_error *error)
{
    td_pool *pool = &d->pool;
    TD_TRY(check_mode(mode, td_parse_pool_mode(mode, &pool->mode), error));
    if ((pool->kernel.count > 0) + (pool->adaptive.count > 0) + pool->global != 1)
        return td_invalid(error, "pool needs exactly one of --kernel, --global and --adaptive");
    td_pool padded = *pool;
    if (pool->kernel.count > 1) /* else the input may yet be an image */
        TD_TRY(td_pool_set_pads(&padded, &d->options.pads, "--pad", error));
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

/* A pattern may match one file or many, so for an op a folder to write to makes a batch too. */
static void read_inputs(options *o, char **words)
{
    o->inputs = words;
    for (; *words; words++) {
        const char *subject = subject_word(o, *words);
        o->is_batch |= subject && (o->input || (is_folder(subject) && !is_resident(subject)));
        o->input = o->input ? o->input : subject;
    }
    if (o->commands & OPS && !o->frames && !(o->commands & (VALIDATE | BENCH)))
        o->is_batch |= is_folder(o->output) && !is_stream(o->input);
}

static td_code read_operands(draft *d, command last, char **words, td_error *error)
{
    options *o = &d->options;
    if (last & (OPS | RUN | INFER))
        read_inputs(o, words + 1);
    if (last & (PUT | GET | RM))
        o->resident = words[0] + is_resident(words[0]);
    switch (last) {
    case POOL: return make_pool(d, words[0], error);
    case REDUCE: return make_reduce(d, words[0], error);
    case CONTRACT: return make_contract(d, words[0], error);
    case RUN: o->graph = words[0]; break;
    case PUT: o->input = words[1]; break;
    case SHOW: o->input = words[0]; break;
    case CONVERT:
        if (!words[1] == !o->output)
            return td_invalid(error, "convert takes IN OUT");
        o->input = words[0];
        o->output = o->output ? o->output : words[1];
        break;
    default: break;
    }
    return TD_OK;
}

static td_code read_words(char **words, draft *d, const bool *given, td_error *error)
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
    o->has_layout = given[index_of("layout")];
    for (int i = 0; option_table[i].name; i++)
        if (given[i] && !(option_table[i].commands & o->commands))
            return td_invalid(error, "%s does not take --%s", last->name, option_table[i].name);
    TD_TRY(read_operands(d, last->command, words, error));
    return check_usage(o, error);
}

td_code parse_options(int argc, char **argv, options *parsed, td_error *error)
{
    draft d = {.options = {.concurrency = 1, .seconds = 1}};
    bool given[MOST_OPTIONS] = {0};
    TD_TRY(read_options(argc, argv, &d, given, error));
    TD_TRY(read_words(argv + optind, &d, given, error));
    *parsed = d.options;
    return TD_OK;
}
