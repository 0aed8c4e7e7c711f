#include "client/cli/commands/show/gather.h"

#include <string.h>

#include "core/error.h"

enum { RUNS_PER_CALL = 64 };

typedef struct piece {
    td_view views[2];
    char texts[2][8];
    const char *input_name, *output_name;
} piece;

/* Each run is a view. A pool with a kernel of 1 then keeps every step'th element. */
static td_code fetch(const specimen *from, const run *runs, size_t count, char **to,
                     td_error *error)
{
    TD_AUTO_FREE piece *pieces = calloc(count, sizeof *pieces);
    TD_AUTO_FREE td_input *inputs = calloc(count, sizeof *inputs);
    TD_AUTO_FREE td_step *steps = calloc(count, sizeof *steps);
    if (!pieces || !inputs || !steps)
        return td_out_of_memory(error);
    const char *outputs[RUNS_PER_CALL];
    td_graph graph = {inputs, count, steps, count, {count, outputs}};
    for (size_t i = 0; i < count; i++) {
        piece *p = &pieces[i];
        const run *r = &runs[i];
        const int64_t begin = from->first + r->first;
        p->views[0] = (td_view){TD_VIEW_VECTOR};
        p->views[1] =
            (td_view){TD_VIEW_RANGE, .begin = begin, .end = begin + (r->count - 1) * r->step + 1};
        snprintf(p->texts[0], sizeof p->texts[0], "in%d", (int)i % RUNS_PER_CALL);
        snprintf(p->texts[1], sizeof p->texts[1], "out%d", (int)i % RUNS_PER_CALL);
        p->input_name = p->texts[0];
        outputs[i] = p->output_name = p->texts[1];
        inputs[i] =
            (td_input){p->input_name, .resident = from->input.resident, .views = {2, p->views}};
        steps[i] = (td_step){
            {TD_OP_POOL, .pool = {TD_POOL_MAX, .kernel = {1, {1}}, .stride = {1, {r->step}}}},
            {1, &p->input_name},
            {1, &p->output_name}};
    }

    td_reply *reply;
    TD_TRY(td_client_execute(from->client, &graph, &reply, error));
    const size_t size = td_dtype_size(from->input.tensor.spec.dtype);
    bool is_same = reply->output_count == count;
    for (size_t i = 0; is_same && i < count; i++) {
        const td_tensor *got = &reply->outputs[i].tensor;
        is_same = td_spec_bytes(&got->spec) == (size_t)runs[i].count * size;
        if (is_same)
            *to = mempcpy(*to, got->data, td_spec_bytes(&got->spec));
    }
    td_reply_free(reply);
    return is_same ? TD_OK
                   : td_fail(error, TD_ABORTED, "the tensor was replaced meanwhile; try again");
}

td_code gather(const specimen *from, const run *runs, size_t count, void *to, td_error *error)
{
    char *next = to;
    if (from->input.resident) {
        for (size_t i = 0; i < count; i += RUNS_PER_CALL)
            TD_TRY(fetch(from, runs + i, (size_t)td_min((int64_t)(count - i), RUNS_PER_CALL), &next,
                         error));
        return TD_OK;
    }
    const td_tensor *tensor = &from->input.tensor;
    const size_t size = td_dtype_size(tensor->spec.dtype);
    for (const run *r = runs; r < runs + count; r++) {
        const int64_t at_once = r->step == 1 ? r->count : 1;
        for (int64_t i = 0; i < r->count; i += at_once)
            next = mempcpy(next, (char *)tensor->data + (size_t)(r->first + i * r->step) * size,
                           (size_t)at_once * size);
    }
    return TD_OK;
}
