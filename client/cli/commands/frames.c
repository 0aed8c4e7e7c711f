/* One op or graph on each raw frame of a stream, for as long as that lasts. */
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/calls/pipeline.h"
#include "client/cli/commands/commands.h"
#include "client/cli/files/input.h"
#include "client/cli/files/output.h"
#include "client/cli/formats/npy.h"
#include "client/cli/terminal/progress.h"
#include "client/cli/terminal/report.h"
#include "core/error.h"

#define CONVERT_ADVICE "`tensorctl convert IN - --out-format raw` gives them"

enum { RING = 3 }; /* one is filled while the daemon has the others; more would leave the cache */

typedef struct feed {
    options o; /* without the output, if that is `collected` */
    int fd;
    td_spec spec;
    size_t frame_bytes, slot_bytes;
    uint64_t total; /* 0 if it is not known */
    mapping input;  /* a whole file, or else a ring of slots */
    targets targets[RING];
    request *request;
    pipeline pipeline;

    /* One file for the results of all frames. */
    output_file collected;
    const format *format;
    bool is_stacked; /* a .npy with an axis of frames, whose header is written again at the end */
    td_spec stack;
    td_shape result_shape;
} feed;

static void feed_close(feed *f)
{
    pipeline_close(&f->pipeline);
    for (int i = 0; i < RING; i++)
        targets_clear(&f->targets[i]);
    mapping_close(&f->input);
    output_file_close(&f->collected);
    if (f->fd >= 0)
        close(f->fd);
}

static td_code begin_stack(feed *f, const td_spec *spec, td_error *error)
{
    if (spec->shape.rank == TD_MAX_RANK)
        return td_invalid(error, "a result has %d axes, which leaves none for the frames",
                          TD_MAX_RANK);
    f->stack = (td_spec){spec->dtype, .shape = {spec->shape.rank + 1}};
    memcpy(f->stack.shape.dims + 1, spec->shape.dims, (size_t)spec->shape.rank * sizeof(int64_t));
    f->result_shape = spec->shape;
    npy_write_header(&f->stack, f->collected.stream);
    return TD_OK;
}

/* The shape of a model's output may depend on what is in the frame. */
static td_code check_fits_stack(const feed *f, const td_shape *shape, td_error *error)
{
    if (td_shape_equal(shape, &f->result_shape))
        return TD_OK;
    return td_invalid(error,
                      "frame %" PRId64 " gives the shape %s, and frame 0 %s, so they make no "
                      "array; name a folder, or a .json file",
                      f->stack.shape.dims[0], td_shape_text(shape).text,
                      td_shape_text(&f->result_shape).text);
}

static td_code collect(feed *f, const td_reply *reply, td_error *error)
{
    FILE *stream = f->collected.stream;
    td_output output = reply->outputs[0];
    if (reply->output_count > 1 && f->format != format_named("json"))
        return td_invalid(error,
                          "%s cannot hold %zu outputs for each frame; name a folder, or a "
                          ".json file",
                          f->collected.given_path, reply->output_count);
    if (f->is_stacked) {
        if (f->stack.shape.rank == 0)
            TD_TRY(begin_stack(f, &output.tensor.spec, error));
        TD_TRY(check_fits_stack(f, &output.tensor.spec.shape, error));
        f->stack.shape.dims[0]++;
        TD_TRY(raw_write(&output, 1, stream, error));
    } else if (f->format->read == table_read) { /* a row for each frame */
        output.tensor.spec.shape = (td_shape){2, {1, td_shape_elements(&output.tensor.spec.shape)}};
        TD_TRY(f->format->write(&output, 1, stream, error));
    } else {
        TD_TRY(f->format->write(reply->outputs, reply->output_count, stream, error));
    }
    return fflush(stream) == 0 && !ferror(stream) ? TD_OK : output_file_flush(&f->collected, error);
}

static td_code finish(void *context, const td_completion *done, td_error *error)
{
    feed *f = context;
    targets *t = &f->targets[done->id % RING];
    if (!done->reply) {
        *error = done->error;
        td_error_prefix(error, "frame %" PRIu64, done->id);
        return error->code;
    }
    if (f->collected.stream) {
        TD_TRY(collect(f, done->reply, error));
    } else {
        TD_TRY(save_to(t, done->reply, &f->o, error));
        TD_TRY(print_frame(done->reply, t->at, done->id, f->o.json, error));
    }
    targets_clear(t);
    progress_count("frames", done->id + 1, f->total);
    return TD_OK;
}

/* A live source may pause at any byte, and results must not wait for it to go on. */
static td_code await_input(feed *f, td_error *error)
{
    struct pollfd input = {f->fd, POLLIN};
    while (f->pipeline.finished < f->pipeline.begun && poll(&input, 1, 0) == 0)
        TD_TRY(pipeline_advance(&f->pipeline, 1e-3, error));
    return TD_OK;
}

static td_code read_frame(feed *f, unsigned char *frame, size_t *filled, td_error *error)
{
    ssize_t count = 1;
    for (*filled = 0; count > 0 && *filled < f->frame_bytes; *filled += (size_t)count) {
        TD_TRY(await_input(f, error));
        count = read(f->fd, frame + *filled, f->frame_bytes - *filled);
        if (count < 0)
            return file_failure(error, "read", f->o.input);
    }
    return TD_OK;
}

static td_code next_frame(feed *f, unsigned char **frame, size_t *filled, td_error *error)
{
    if (!f->input.is_whole_file) {
        *frame = f->input.bytes + f->pipeline.begun % RING * f->slot_bytes;
        return read_frame(f, *frame, filled, error);
    }
    const size_t offset = f->pipeline.begun * f->frame_bytes;
    *frame = f->input.bytes + offset;
    *filled = (size_t)td_min((int64_t)(f->input.size - offset), (int64_t)f->frame_bytes);
    return TD_OK;
}

static td_code submit(feed *f, unsigned char *frame, td_error *error)
{
    if (f->pipeline.begun == 0 && !f->o.reading.format && npy_has_magic(frame, f->frame_bytes))
        return td_invalid(error, "--frames takes raw bytes, and this is a .npy; " CONVERT_ADVICE);
    const td_shape *shape = &f->spec.shape;
    const bool is_image = shape->rank == 3 && shape->dims[2] <= 4;
    const source subject = {{.tensor = {f->spec, frame}},
                            {.medium = is_image ? MEDIUM_IMAGE : MEDIUM_ARRAY}};
    char name[24];
    snprintf(name, sizeof name, "%06" PRIu64, f->pipeline.begun);
    TD_TRY(request_prepare(f->request, &f->o, &subject, name, &f->targets[f->pipeline.begun % RING],
                           error));
    pipeline_submit(&f->pipeline, &f->request->graph);
    return pipeline_advance(&f->pipeline, 0, error);
}

static td_code pump(feed *f, td_error *error)
{
    size_t filled;
    do {
        TD_TRY(pipeline_drain(&f->pipeline, RING - 1, error));
        unsigned char *frame;
        TD_TRY(next_frame(f, &frame, &filled, error));
        if (filled == f->frame_bytes)
            TD_TRY(submit(f, frame, error));
    } while (filled == f->frame_bytes);
    TD_TRY(pipeline_drain(&f->pipeline, 0, error));
    if (filled > 0)
        return td_invalid(error,
                          "the input ends %zu bytes into frame %" PRIu64 ", and %s of shape %s has "
                          "%zu; check --shape (height first) and --dtype",
                          filled, f->pipeline.begun, td_dtype_name(f->spec.dtype),
                          td_shape_text(&f->spec.shape).text, f->frame_bytes);
    return f->pipeline.begun ? TD_OK : td_invalid(error, "the input is empty");
}

/* Lost pages of a mapped file can pass for a broken connection, and a part of one for zeros. */
static td_code check_not_truncated(const feed *f, td_error *error)
{
    struct stat status;
    if (fstat(f->fd, &status) == 0 && (size_t)status.st_size < f->input.size)
        return td_invalid(error, "the input was truncated while it was being read");
    return TD_OK;
}

static td_code open_input(feed *f, td_client *client, td_error *error)
{
    const read_hints *hints = &f->o.reading;
    const format *named = hints->format ? hints->format : format_of_path(f->o.input);
    if (named && named != format_named("raw"))
        return td_invalid(error, "--frames takes raw bytes, and this is a .%s; " CONVERT_ADVICE,
                          named->name);
    f->spec = (td_spec){hints->dtype ? hints->dtype : TD_UINT8, f->o.quant, hints->shape};
    TD_TRY(td_spec_check(&f->spec, "frame", error));
    f->frame_bytes = td_spec_bytes(&f->spec);
    if (f->frame_bytes == 0)
        return td_invalid(error, "--shape has a 0, so no frame would ever end");
    TD_TRY(open_for_reading(f->o.input, &f->fd, error));
    TD_TRY(mapping_of_file(&f->input, f->fd, f->o.input, client, error));
    f->total = f->input.size / f->frame_bytes;
    if (f->input.is_whole_file)
        return TD_OK;
    f->slot_bytes = (size_t)td_round_up((int64_t)f->frame_bytes, 64);
    TD_TRY(mapping_allocate(&f->input, RING * f->slot_bytes, client, error));
    mapping_reach(&f->input, (size_t)td_min((int64_t)f->input.capacity, DEFAULT_MAX_DECODED / 4));
    return TD_OK;
}

static td_code open_output(feed *f, td_error *error)
{
    const char *path = f->o.output;
    if (!names_a_file(path))
        return make_output_folders(&f->o, error);
    f->o.output = NULL;
    f->format = !format_of_path(path) && !f->o.out_format ? format_named("raw")
                                                          : output_format(path, f->o.out_format);
    TD_TRY(output_file_open(&f->collected, path, error));
    f->is_stacked = f->format == format_named("npy") && f->collected.temporary;
    return TD_OK;
}

td_code run_frames(td_client *client, const options *o, request *r, td_error *error)
{
    TD_CLEANUP(feed_close) feed f = {*o, -1, .request = r};
    TD_TRY(open_input(&f, client, error));
    TD_TRY(open_output(&f, error));
    f.pipeline = (pipeline){finish, &f};
    TD_TRY(td_stream_open(client, &f.pipeline.stream, error));
    const td_code code = pump(&f, error);
    TD_TRY(check_not_truncated(&f, error));
    TD_TRY(code);
    if (!f.collected.stream)
        return TD_OK;
    if (f.is_stacked) {
        fseek(f.collected.stream, 0, SEEK_SET);
        npy_write_header(&f.stack, f.collected.stream);
    }
    TD_TRY(output_file_flush(&f.collected, error));
    return output_file_commit(&f.collected, error);
}
