#include "client/cli/calls/source.h"

#include "core/error.h"

td_code source_open_resident(source *s, const char *text, td_error *error)
{
    *s = (source){0};
    TD_TRY(parse_resident(text, &s->resident, error));
    s->input = (td_input){.resident = s->resident.name,
                          .views = {s->resident.view_count, s->resident.views}};
    return TD_OK;
}

td_code source_open(source *s, const char *word, const read_hints *hints, td_client *client,
                    td_error *error)
{
    if (is_resident(word))
        return source_open_resident(s, word + 1, error);
    TD_TRY(tensor_file_open(&s->file, word, hints, client, error));
    s->input = (td_input){.tensor = s->file.tensor};
    return TD_OK;
}

td_code source_open_subject(source *s, const char *word, const options *o, td_client *client,
                            td_error *error)
{
    const read_hints *hints = &o->reading;
    TD_TRY(source_open(s, word, hints, client, error));
    if (s->input.resident)
        return TD_OK;
    td_tensor *tensor = &s->input.tensor;
    if (hints->dtype && hints->dtype != tensor->spec.dtype)
        return td_invalid(error,
                          "%s holds %s, not %s; --dtype converts only text and sound, and "
                          "marks uint16 as bfloat16. A graph's cast step converts the rest",
                          word, td_dtype_name(tensor->spec.dtype), td_dtype_name(hints->dtype));
    if (hints->shape.rank > 0) {
        const td_view reshape = {TD_VIEW_RESHAPE, .shape = hints->shape};
        if (td_tensor_view(tensor, (td_views){1, &reshape}, tensor, NULL) != TD_OK)
            return td_invalid(error, "%s has the shape %s, which does not fill --shape %s", word,
                              td_shape_text(&tensor->spec.shape).text,
                              td_shape_text(&hints->shape).text);
        s->file.medium = MEDIUM_ARRAY;
    }
    tensor->spec.quant = o->quant;
    return td_spec_check(&tensor->spec, "input", error);
}

void source_close(source *s)
{
    tensor_file_close(&s->file);
}
