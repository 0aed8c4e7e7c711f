#include "client/cli/arguments/usage.h"

#include <string.h>

#include "client/cli/arguments/binding.h"
#include "client/cli/arguments/resident.h"
#include "client/cli/files/tensor_file.h"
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
    TD_TRY(check_input(o, o->inputs ? NULL : o->input, &streams, error));
    TD_TRY(check_input(o, o->mask, &streams, error));
    for (char *const *word = o->inputs; word && *word; word++) {
        const char *bound = bound_word(o, *word);
        if (bound && (bound == *word + 1 || !*bound))
            return td_invalid(error, "%s must be NAME=IN, where NAME is that of an input",
                              td_quote(*word).text);
        TD_TRY(check_input(o, bound ? bound : *word, &streams, error));
    }
    if (is_resident(o->input) && (o->reading.dtype || o->reading.shape.rank || o->quant.scale != 0))
        return td_invalid(error,
                          "a resident tensor knows its shape and type; give --shape, --dtype "
                          "and --quant to put");
    return TD_OK;
}

td_code check_batch(const options *o, td_error *error)
{
    if (names_a_file(o->output) || names_a_file(o->indices))
        return td_invalid(error, "many inputs need a folder or @PREFIX to go to, and --out-format "
                                 "gives their format");
    return TD_OK;
}

static td_code check_frames(const options *o, td_error *error)
{
    if (o->commands & (VALIDATE | BENCH))
        return td_invalid(error, "validate and bench take no --frames");
    if (o->is_batch || !o->input || is_resident(o->input))
        return td_invalid(error, "--frames takes one IN, which is - or a file");
    if (o->reading.shape.rank == 0)
        return td_invalid(error,
                          "--frames needs the --shape of one, such as 1080,1920,3 for rgb24");
    if (names_a_file(o->indices) || (o->indices && names_a_file(o->output)))
        return td_invalid(error, "--frames with --indices needs two folders");
    const format *f = output_format(o->output, o->out_format);
    if (names_a_file(o->output) &&
        (f == format_named("safetensors") || (f == format_named("png") && !is_stream(o->output))))
        return td_invalid(error,
                          "a .%s file cannot hold a result for each frame; name a folder, and "
                          "give --out-format %s",
                          f->name, f->name);
    return TD_OK;
}

static td_code check_format(const options *o, const char *place, td_error *error)
{
    if (!names_a_file(place))
        return TD_OK;
    const format *f = output_format(place, o->out_format);
    if (o->commands & SHOW && f != format_named("png") && !is_stream(place))
        return td_invalid(error, "show draws a PNG; for the elements, use convert");
    return f->write
               ? TD_OK
               : td_invalid(error, "tensorctl reads .%s files, but writes only " WRITTEN_FORMATS,
                            f->name);
}

static td_code check_outputs(const options *o, td_error *error)
{
    if (o->output && o->indices && strcmp(o->output, o->indices) == 0)
        return td_invalid(error, "--output and --indices name the same place");
    if ((is_stream(o->output) && o->json) || (is_stream(o->indices) && (o->json || !o->output)))
        return td_invalid(error, "standard output cannot carry both a file and text");
    if (o->commands & SHOW && (is_resident(o->output) || (o->slice && !o->output)))
        return td_invalid(error, "a heat map needs a file, as in -o map.png");
    TD_TRY(check_format(o, o->output, error));
    TD_TRY(check_format(o, o->indices, error));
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
    if (o->frames)
        TD_TRY(check_frames(o, error));
    if (o->is_batch && o->commands & OPS)
        TD_TRY(check_batch(o, error));
    return check_outputs(o, error);
}
