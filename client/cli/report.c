#include "client/cli/report.h"

#include <inttypes.h>
#include <math.h>

#include "core/error.h"
#include "core/spec.h"

enum { MOST_PRINTED = 1000 };

static td_code put_json(json_t *value, size_t flags, td_error *error)
{
    const int status = json_dumpf(value, stdout, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    json_decref(value);
    return status == 0 ? TD_OK : td_fail(error, TD_UNKNOWN, "cannot print JSON");
}

td_code print_json(json_t *value, td_error *error)
{
    TD_TRY(put_json(value, 0, error));
    putchar('\n');
    return TD_OK;
}

static json_t *spec_json(const td_spec *spec)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < spec->shape.rank; axis++)
        json_array_append_new(shape, json_integer(spec->shape.dims[axis]));
    json_t *quant = td_is_quantized(spec)
                        ? json_pack("{s:f,s:i}", "scale", (double)spec->quant.scale, "zero_point",
                                    spec->quant.zero_point)
                        : NULL;
    return json_pack("{s:s,s:o,s:o*}", "dtype", td_dtype_name(spec->dtype), "shape", shape, "quant",
                     quant);
}

/* Streamed, since a tree of jansson values takes 30 times the memory and holds no uint64. JSON has
 * no NaN or infinity, so those are strings. */
static void put_data(const td_tensor *tensor, int axis, int64_t index)
{
    const td_shape *shape = &tensor->spec.shape;
    if (axis == shape->rank) {
        printf(isfinite(td_tensor_value(tensor, index)) ? "%s" : "\"%s\"",
               td_tensor_element_text(tensor, index).text);
        return;
    }
    const int64_t length = td_shape_elements(shape) ? shape->dims[axis] : 0;
    putchar('[');
    for (int64_t i = 0; i < length; i++) {
        fputs(i ? ", " : "", stdout);
        put_data(tensor, axis + 1, index * length + i);
    }
    putchar(']');
}

static td_code put_tensor_json(const td_tensor *tensor, bool with_data, td_error *error)
{
    putchar('{');
    TD_TRY(put_json(spec_json(&tensor->spec), JSON_EMBED, error));
    if (with_data) {
        fputs(", \"data\": ", stdout);
        put_data(tensor, 0, 0);
    }
    putchar('}');
    return TD_OK;
}

td_code print_tensor(const td_tensor *tensor, bool json, td_error *error)
{
    if (!json)
        return td_tensor_print(tensor, MOST_PRINTED, stdout, error);
    TD_TRY(put_tensor_json(tensor, true, error));
    putchar('\n');
    return TD_OK;
}

td_code print_results(const td_reply *reply, const char *const paths[TD_MAX_OPERANDS], bool json,
                      td_error *error)
{
    fputs(json ? "{\"outputs\": [" : "", stdout);
    for (size_t i = 0; i < reply->output_count; i++) {
        const bool saved = i < TD_MAX_OPERANDS && paths[i];
        fputs(json && i ? ", " : "", stdout);
        if (json)
            TD_TRY(put_tensor_json(&reply->outputs[i].tensor, !saved, error));
        else if (!saved)
            TD_TRY(print_tensor(&reply->outputs[i].tensor, false, error));
    }
    if (!json)
        return TD_OK;
    json_t *steps = json_array();
    for (const td_step_report *step = reply->steps; step < reply->steps + reply->step_count; step++)
        json_array_append_new(steps, json_pack("{s:s,s:s,s:f}", "backend", step->backend, "device",
                                               step->device, "compute_us",
                                               (double)step->compute_ns / 1e3));
    fputs("], \"steps\": ", stdout);
    TD_TRY(put_json(steps, 0, error));
    puts("}");
    return TD_OK;
}

static json_t *verdicts_json(const td_reply *reply)
{
    json_t *outputs = json_array(), *verdicts = json_array();
    for (size_t i = 0; i < reply->output_count; i++)
        json_array_append_new(outputs, spec_json(&reply->outputs[i].tensor.spec));
    for (const td_verdict *v = reply->verdicts; v < reply->verdicts + reply->verdict_count; v++)
        json_array_append_new(verdicts,
                              json_pack("{s:I,s:s,s:s,s:b,s:o}", "step", (json_int_t)v->step,
                                        "backend", v->backend, "device", v->device, "accepted",
                                        v->accepted, v->accepted ? "estimated_us" : "reason",
                                        v->accepted ? json_real(v->estimated_seconds * 1e6)
                                                    : json_string(v->reason)));
    return json_pack("{s:o,s:o}", "outputs", outputs, "verdicts", verdicts);
}

td_code print_verdicts(const td_reply *reply, bool json, td_error *error)
{
    if (json)
        return print_json(verdicts_json(reply), error);
    for (size_t i = 0; i < reply->output_count; i++) {
        const td_spec *spec = &reply->outputs[i].tensor.spec;
        printf("output %zu: %s %s\n", i, td_dtype_name(spec->dtype),
               td_shape_text(&spec->shape).text);
    }
    for (const td_verdict *v = reply->verdicts; v < reply->verdicts + reply->verdict_count; v++) {
        if (v->accepted)
            printf("%s (%s) accepts, and estimates %.0f us\n", v->backend, v->device,
                   v->estimated_seconds * 1e6);
        else
            printf("%s (%s) declines: %s\n", v->backend, v->device, v->reason);
    }
    return TD_OK;
}

td_code print_backends(const td_reply *reply, bool json, td_error *error)
{
    json_t *list = json ? json_array() : NULL;
    for (const td_backend_info *b = reply->backends; b < reply->backends + reply->backend_count;
         b++) {
        if (json)
            json_array_append_new(list, json_pack("{s:s,s:s,s:s,s:b,s:s*}", "name", b->name,
                                                  "device", b->device, "description",
                                                  b->description, "available", b->available,
                                                  "problem", b->available ? NULL : b->problem));
        else
            printf("%-12s %-12s %s\n", b->name, b->available ? b->device : "unavailable",
                   b->available ? b->description : b->problem);
    }
    return json ? print_json(json_pack("{s:o}", "backends", list), error) : TD_OK;
}
