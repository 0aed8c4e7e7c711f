#include "client/cli/terminal/report.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "client/cli/formats/json.h"
#include "client/cli/terminal/progress.h"
#include "core/error.h"
#include "core/spec.h"

static td_code put_json(json_t *value, size_t flags, td_error *error)
{
    const int status = json_dumpf(value, stdout, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    json_decref(value);
    return status == 0 ? TD_OK : td_fail(error, TD_UNKNOWN, "cannot print JSON");
}

td_code print_json(json_t *value, td_error *error)
{
    progress_hide();
    TD_TRY(put_json(value, 0, error));
    putchar('\n');
    return TD_OK;
}

static bool has_name(const td_output *output)
{
    return output->name && *output->name;
}

json_t *describe(const td_output *output)
{
    const td_spec *spec = &output->tensor.spec;
    const td_tensor stored = {{TD_FLOAT32}, &(float){spec->quant.scale}};
    const double scale =
        strtod(td_tensor_element_text(&stored, 0).text, NULL); /* as it was given */
    json_t *quant = td_is_quantized(spec) ? json_pack("{s:f,s:i}", "scale", scale, "zero_point",
                                                      spec->quant.zero_point)
                                          : NULL;
    return json_pack("{s:s*,s:s,s:o,s:o*,s:s*}", "name", has_name(output) ? output->name : NULL,
                     "dtype", td_dtype_name(spec->dtype), "shape", shape_to_json(&spec->shape),
                     "quant", quant, "resident", output->resident);
}

td_code put_description(const td_output *output, td_error *error)
{
    return put_json(describe(output), JSON_EMBED, error);
}

static char printable(char c)
{
    return iscntrl((unsigned char)c) ? '?' : c;
}

void put_name(const char *name)
{
    for (; *name; name++)
        putchar(printable(*name));
}

/* It may hold the name of any file in a folder. */
void print_error(const td_error *error)
{
    td_error shown = *error;
    for (char *next = shown.message; *next; next++)
        *next = printable(*next);
    progress_hide();
    fprintf(stderr, "tensorctl: %s\n", shown.message);
}

static td_code put_output_json(const td_output *output, bool with_data, td_error *error)
{
    putchar('{');
    TD_TRY(put_description(output, error));
    if (with_data) {
        fputs(", \"data\": ", stdout);
        put_json_data(&output->tensor, stdout);
    }
    putchar('}');
    return TD_OK;
}

td_code print_output(const td_output *output, bool with_data, bool json, td_error *error)
{
    if (json || with_data)
        progress_hide();
    if (json) {
        TD_TRY(put_output_json(output, with_data, error));
        putchar('\n');
    } else if (with_data) {
        if (has_name(output)) {
            put_name(output->name);
            fputs(": ", stdout);
        }
        TD_TRY(td_tensor_print(&output->tensor, MOST_PRINTED, stdout, error));
    }
    return TD_OK;
}

/* Takes the label: an object whose members come first. */
static td_code print_results_json(const td_reply *reply, const char *const *targets, json_t *label,
                                  td_error *error)
{
    progress_hide();
    putchar('{');
    if (label) {
        TD_TRY(put_json(label, JSON_EMBED, error));
        fputs(", ", stdout);
    }
    fputs("\"outputs\": [", stdout);
    for (size_t i = 0; i < reply->output_count; i++) {
        fputs(i ? ", " : "", stdout);
        TD_TRY(put_output_json(&reply->outputs[i], !targets[i], error));
    }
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

td_code print_results(const td_reply *reply, const char *const *targets, const char *input,
                      bool json, td_error *error)
{
    if (json) {
        json_t *label = input ? json_pack("{s:s}", "input", input) : NULL;
        if (input && !label) /* a file's name need not be UTF-8 */
            label = json_pack("{s:s}", "input", td_quote(input).text);
        return print_results_json(reply, targets, label, error);
    }
    for (size_t i = 0; i < reply->output_count; i++) {
        if (input && !targets[i]) {
            progress_hide();
            put_name(input);
            fputs(": ", stdout);
        }
        TD_TRY(print_output(&reply->outputs[i], !targets[i], false, error));
    }
    return TD_OK;
}

static void print_frame_text(const td_reply *reply, const char *const *targets, uint64_t frame)
{
    bool has_begun = false;
    for (size_t i = 0; i < reply->output_count; i++) {
        const td_output *output = &reply->outputs[i];
        const td_spec *spec = &output->tensor.spec;
        if (targets[i])
            continue;
        progress_hide();
        if (!has_begun)
            printf("%" PRIu64 ":", frame);
        has_begun = true;
        putchar(' ');
        if (has_name(output)) {
            put_name(output->name);
            putchar(' ');
        }
        if (td_shape_elements(&spec->shape) > MOST_PRINTED)
            printf("%s %s", td_dtype_name(spec->dtype), td_shape_text(&spec->shape).text);
        else
            put_json_data(&output->tensor, stdout);
    }
    fputs(has_begun ? "\n" : "", stdout);
}

td_code print_frame(const td_reply *reply, const char *const *targets, uint64_t frame, bool json,
                    td_error *error)
{
    if (json)
        TD_TRY(print_results_json(reply, targets, json_pack("{s:I}", "frame", (json_int_t)frame),
                                  error));
    else
        print_frame_text(reply, targets, frame);
    return flush_printed(error);
}

td_code flush_printed(td_error *error)
{
    return fflush(stdout) == 0 && !ferror(stdout)
               ? TD_OK
               : td_fail(error, TD_UNKNOWN, "cannot write to standard output: %s", strerror(errno));
}

short_text size_text(size_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < TD_COUNT(units); unit++)
        size /= 1024;
    short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, size, units[unit]);
    return out;
}
