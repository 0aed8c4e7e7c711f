#include "client/cli/usage.h"

#include <string.h>

#include "client/cli/file.h"
#include "client/cli/resident.h"
#include "core/error.h"
#include "core/program.h"

static td_code check_reference(const char *text, td_error *error)
{
    resident_reference reference;
    return parse_resident(text, &reference, error);
}

static td_code check_input(const options *o, const char *word, int *streams, td_error *error)
{
    if (is_stream(word) && ++*streams > 1)
        return td_invalid(error, "only one input can be -");
    if (!is_resident(word))
        return TD_OK;
    if (o->transport == INLINE || o->transport == SHARED)
        return td_invalid(error, "--input %s needs a file, and %s is resident",
                          transport_names[o->transport], td_quote(word).text);
    return check_reference(word + 1, error);
}

static td_code check_inputs(const options *o, td_error *error)
{
    int streams = is_stream(o->graph);
    TD_TRY(check_input(o, o->input, &streams, error));
    TD_TRY(check_input(o, o->mask, &streams, error));
    for (char *const *binding = o->bindings; binding && *binding; binding++) {
        const char *equals = strchr(*binding, '=');
        if (!equals || equals == *binding || !equals[1])
            return td_invalid(error, "%s must be NAME=IN, where the graph has an input NAME",
                              td_quote(*binding).text);
        TD_TRY(check_input(o, equals + 1, &streams, error));
    }
    if (o->commands & RUN && o->reading.dtype && o->reading.dtype != TD_BFLOAT16)
        return td_invalid(error, "--dtype only marks uint16 as bfloat16; a cast step converts");
    if (is_resident(o->input) && (o->reading.dtype || o->quant.scale != 0))
        return td_invalid(error,
                          "a resident tensor knows its type; give --dtype and --quant to put");
    return TD_OK;
}

static td_code check_outputs(const options *o, td_error *error)
{
    if (o->output && o->indices && strcmp(o->output, o->indices) == 0)
        return td_invalid(error, "--output and --indices name the same place");
    if (is_stream(o->output) && o->commands & RUN)
        return td_invalid(error, "run's --output must be a folder or @PREFIX");
    if ((is_stream(o->output) && o->json) || (is_stream(o->indices) && (o->json || !o->output)))
        return td_invalid(error, "standard output cannot carry both a .npy file and text");
    if (is_resident(o->output))
        TD_TRY(td_resident_name_check(o->output + 1, error));
    if (is_resident(o->indices))
        TD_TRY(td_resident_name_check(o->indices + 1, error));

    const bool stores = o->commands & PUT || is_resident(o->output) || is_resident(o->indices);
    if (o->ttl_seconds > 0 && !stores)
        return td_invalid(error, "--ttl needs something to store, such as -o @NAME");
    if (o->standalone && stores && !(o->commands & (VALIDATE | BENCH)))
        return td_invalid(error, "a tensor stored with --standalone would be lost at once; start "
                                 "tensord to keep it");
    return TD_OK;
}

td_code check_usage(const options *o, td_error *error)
{
    if (o->standalone && o->client.server)
        return td_invalid(error, "--standalone and --server exclude each other");
    if (o->models && !o->standalone)
        return td_invalid(error, "--models needs --standalone; a daemon has its own folder");
    if (o->commands & GET)
        TD_TRY(check_reference(o->resident, error));
    else if (o->resident)
        TD_TRY(td_resident_name_check(o->resident, error));
    TD_TRY(check_inputs(o, error));
    return check_outputs(o, error);
}
