/* transpose, and reshape as the transpose that moves no axis.
 *
 * Trailing axes that stay in place make one item. A tile is then a few small matrices of items,
 * whose columns are adjacent in the input and whose rows are adjacent in the output. */
#include "plugins/cpu/glue/plan.h"

enum { INPUT, OUTPUT };

/* The innermost loops, counted back from the end of the nest. */
enum { BYTES = 1, ROWS, COLUMNS, MATRICES };

enum { TILE_BYTES = 16384, EDGE_BYTES = 256 };

/* Removes the innermost loop with that stride, or with any for 0. If none has it, gives one step.
 */
static tiled_loop take_loop(nest *n, int stream, int64_t stride)
{
    for (int i = n->count - 1; i >= 0; i--) {
        const tiled_loop level = n->loops[i];
        if (stride != 0 && level.stride[stream] != stride)
            continue;
        for (n->count--; i < n->count; i++)
            n->loops[i] = n->loops[i + 1];
        return level;
    }
    return (tiled_loop){1, 1};
}

static void plan_loops(nest *n, const td_job *job)
{
    const td_shape *from = &job->inputs[0].shape;
    const int64_t size = (int64_t)td_dtype_size(job->inputs[0].dtype);
    int64_t strides[TD_MAX_RANK], stride = size;
    for (int64_t axis = from->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= from->dims[axis];
    }
    for (int place = 0; place < from->rank; place++) {
        const int64_t axis =
            job->op.kind == TD_OP_TRANSPOSE ? job->op.transpose.axes.at[place] : place;
        stride /= from->dims[axis];
        nest_add(n, (tiled_loop){from->dims[axis], .stride = {strides[axis], stride}});
    }
    nest_add(n, (tiled_loop){size, .stride = {1, 1}});
}

/* A multiple of the widest vector where there is room, so that no blocks overlap. */
static int64_t step_within(const tiled_loop *level, int64_t most)
{
    return td_clamp(most > MAX_VECTOR ? most & -MAX_VECTOR : most, 1, level->extent);
}

double plan_transpose(glue_plan *plan, const td_job *job)
{
    nest *n = &plan->transpose;
    plan_loops(n, job);
    const bool has_bytes = n->count > 0 && n->loops[n->count - 1].stride[INPUT] == 1;
    tiled_loop bytes = has_bytes ? take_loop(n, INPUT, 1) : (tiled_loop){1, 1};
    const int64_t size = bytes.extent;
    tiled_loop rows = take_loop(n, OUTPUT, size), columns = take_loop(n, INPUT, size);
    /* The stack lengthens the runs on the side where they are shorter. */
    tiled_loop stack = columns.extent < rows.extent ? take_loop(n, INPUT, columns.extent * size)
                                                    : (tiled_loop){1, 1};
    if (stack.extent == 1)
        stack = take_loop(n, OUTPUT, 0);

    const int64_t items = TILE_BYTES / size;
    bytes.step = td_min(size, 4 * TILE_BYTES);
    columns.step = step_within(&columns, td_max(EDGE_BYTES / size, 4));
    rows.step = step_within(&rows, td_max(items / columns.step, td_min(items, EDGE_BYTES / size)));
    columns.step = step_within(&columns, items / rows.step);
    stack.step = step_within(&stack, items / (rows.step * columns.step));
    n->count += MATRICES;
    n->loops[n->count - BYTES] = bytes;
    n->loops[n->count - ROWS] = rows;
    n->loops[n->count - COLUMNS] = columns;
    n->loops[n->count - MATRICES] = stack;

    const int64_t total = (int64_t)td_spec_bytes(&job->inputs[0]);
    const bool shuffles =
        size <= 8 && (size & (size - 1)) == 0 && rows.extent * columns.extent >= 32;
    return shuffles ? pass_seconds(plan->tools, 3, total, U8)
                    : 0.4e-9 * (double)total / (double)size;
}

static void transpose_task(worker *w, const void *context, int64_t first, int64_t count)
{
    const glue_plan *plan = context;
    const nest *n = &plan->transpose;
    const tiled_loop *end = n->loops + n->count;
    const td_run *run = w->session->run;
    for (cursor c = cursor_at(n, first); count > 0; count--, cursor_advance(n, &c)) {
        checkpoint(w);
        plan->tools.glue->transpose(&(matrices){
            .target = (char *)run->outputs[0].host + c.offset[OUTPUT],
            .source = (const char *)run->inputs[0].host + c.offset[INPUT],
            .size = cursor_length(n, &c, n->count - BYTES),
            .rows = cursor_length(n, &c, n->count - ROWS),
            .columns = cursor_length(n, &c, n->count - COLUMNS),
            .target_step = end[-COLUMNS].stride[OUTPUT],
            .source_step = end[-ROWS].stride[INPUT],
            .count = cursor_length(n, &c, n->count - MATRICES),
            .target_next = end[-MATRICES].stride[OUTPUT],
            .source_next = end[-MATRICES].stride[INPUT],
        });
    }
}

void run_transpose(session *s, const glue_plan *plan)
{
    run_tasks(s, nest_tiles(&plan->transpose), plan->seconds, transpose_task, plan);
}
