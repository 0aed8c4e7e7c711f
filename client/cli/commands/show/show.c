/* tensorctl show. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/cli/calls/source.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/show/heat_map.h"
#include "client/cli/commands/show/statistics.h"
#include "client/cli/formats/json.h"
#include "client/cli/formats/number.h"
#include "client/cli/terminal/progress.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"
#include "core/print.h"
#include "core/spec.h"
#include "core/tensor.h"

/* The views are applied here, since gather needs views of its own, and their number is limited. */
static td_code locate(specimen *s, td_error *error)
{
    static const char *const name = "x";
    const td_input whole = {name, .resident = s->input.resident};
    TD_CLEANUP(free_reply) td_reply *reply = NULL;
    TD_TRY(td_client_validate(s->client, &(td_graph){&whole, 1, .outputs = {1, &name}}, &reply,
                              error));
    if (reply->output_count != 1)
        return td_fail(error, TD_INTERNAL, "the reply has no output");
    td_spec *spec = &s->input.tensor.spec;
    size_t offset = 0;
    *spec = reply->outputs[0].tensor.spec;
    TD_TRY(td_spec_view(spec, s->input.views, &offset, error));
    s->first = (int64_t)(offset / td_dtype_size(spec->dtype));
    return TD_OK;
}

/* A tensor that prints as the whole would, since it lacks only items that are left out. */
static td_code take_excerpt(const specimen *s, td_tensor *excerpt, td_error *error)
{
    const td_shape *whole = &s->input.tensor.spec.shape;
    td_spec spec = s->input.tensor.spec;
    for (int axis = 0; td_shape_elements(whole) > MOST_PRINTED && axis < whole->rank; axis++)
        spec.shape.dims[axis] = td_min(whole->dims[axis], 2 * TD_EDGE_ITEMS + 1);
    TD_TRY(td_tensor_create(&spec, excerpt, error));
    const int64_t elements = td_shape_elements(&spec.shape);
    TD_AUTO_FREE run *runs = calloc((size_t)elements + 1, sizeof *runs);
    if (!runs)
        return td_out_of_memory(error);

    size_t count = 0;
    for (int64_t i = 0; i < elements; i++) {
        int64_t index = 0, step = 1, rest = i;
        for (int64_t axis = whole->rank; axis-- > 0; step *= whole->dims[axis]) {
            const int64_t kept = spec.shape.dims[axis], item = rest % kept;
            index += (item > TD_EDGE_ITEMS ? item + whole->dims[axis] - kept : item) * step;
            rest /= kept;
        }
        if (count > 0 && runs[count - 1].first + runs[count - 1].count == index)
            runs[count - 1].count++;
        else
            runs[count++] = (run){index, 1, 1};
    }
    return gather(s, runs, count, excerpt->data, error);
}

/* As an element of this type is printed. */
static void put_figure(const char *name, td_dtype dtype, long double value, bool json)
{
    uint64_t element = 0;
    const td_tensor scalar = {{store_number(dtype, &element, 0, value) ? dtype : TD_FLOAT64},
                              &element};
    store_number(scalar.spec.dtype, &element, 0, value);
    printf(json ? "\"%s\": " : "%s ", name);
    if (json)
        put_json_data(&scalar, stdout);
    else
        fputs(td_tensor_element_text(&scalar, 0).text, stdout);
}

static void put_statistics(const td_spec *spec, const statistics *s, bool json)
{
    const bool has_numbers = s->nans < td_shape_elements(&spec->shape);
    const td_dtype dtype = td_is_quantized(spec) ? TD_FLOAT32 : spec->dtype;
    if (has_numbers) {
        put_figure("min", dtype, s->min, json);
        fputs(", ", stdout);
        put_figure("max", dtype, s->max, json);
        fputs(", ", stdout);
    }
    if (has_numbers && json) {
        put_figure("mean", TD_FLOAT64, s->mean, json);
        fputs(", ", stdout);
        put_figure("std", TD_FLOAT64, s->std, json);
    } else if (has_numbers) {
        printf("mean %g, std %g", isnan(s->mean) ? NAN : s->mean, fabs(s->std));
    }
    if (json || s->nans > 0)
        printf(json ? "%s\"nans\": %" PRId64 : "%s%" PRId64 " NaN", has_numbers ? ", " : "",
               s->nans);
}

typedef struct findings {
    statistics statistics;
    td_tensor excerpt;
    heat_map map;
} findings;

static void findings_clear(findings *f)
{
    td_tensor_destroy(&f->excerpt);
    td_tensor_destroy(&f->map.picture);
}

static void print_findings(const td_spec *spec, const findings *f)
{
    const int64_t elements = td_shape_elements(&spec->shape);
    td_print_spec(spec, stdout);
    if (elements > 1) {
        put_statistics(spec, &f->statistics, false);
        putchar('\n');
    }
    td_print_elements(&f->excerpt, elements > MOST_PRINTED, stdout);
    const heat_map *map = &f->map;
    if (!map->picture.data)
        return;
    printf("heat map of [%s]", map->slice);
    if (map->steps[0] > 1 || map->steps[1] > 1)
        printf(" in steps of %" PRId64 " by %" PRId64, map->steps[0], map->steps[1]);
    printf(": %g is darkest, %g is lightest\n", map->low, map->high);
}

static td_code print_findings_json(const td_spec *spec, const findings *f, td_error *error)
{
    putchar('{');
    TD_TRY(put_description(&(td_output){.tensor = {*spec}}, error));
    fputs(", \"statistics\": {", stdout);
    put_statistics(spec, &f->statistics, true);
    if (f->map.picture.data) {
        printf("}, \"heat_map\": {\"slice\": \"%s\", ", f->map.slice);
        put_figure("low", TD_FLOAT64, f->map.low, true);
        fputs(", ", stdout);
        put_figure("high", TD_FLOAT64, f->map.high, true);
    }
    putchar('}');
    if (td_shape_elements(&spec->shape) <= MOST_PRINTED) {
        fputs(", \"data\": ", stdout);
        put_json_data(&f->excerpt, stdout);
    }
    puts("}");
    return TD_OK;
}

td_code show_command(td_client *client, const options *o, td_error *error)
{
    TD_CLEANUP(source_close) source from = {0};
    TD_TRY(source_open_subject(&from, o->input, o, NULL, error));
    specimen s = {from.input, client};
    const td_spec *spec = &s.input.tensor.spec;
    if (s.input.resident)
        TD_TRY(locate(&s, error));

    TD_CLEANUP(findings_clear) findings f = {0};
    if (o->output) {
        TD_TRY(draw_heat_map(&s, from.file.medium == MEDIUM_IMAGE, o->slice, &f.map, error));
        const td_reply picture = {&(td_output){.tensor = f.map.picture}, 1};
        TD_TRY(save_outputs(&picture, &o->output, format_named("png"), error));
        if (is_stream(o->output))
            return TD_OK;
    }
    if (td_shape_elements(&spec->shape) > 0)
        TD_TRY(measure_specimen(&s, &f.statistics, error));
    TD_TRY(take_excerpt(&s, &f.excerpt, error));
    progress_hide();
    if (o->json)
        return print_findings_json(spec, &f, error);
    print_findings(spec, &f);
    return TD_OK;
}
