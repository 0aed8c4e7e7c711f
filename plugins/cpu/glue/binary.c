/* Broadcasting arithmetic and comparisons.
 *
 * A tile is a run of the output: some steps of one loop, and all of the loops inside it. Each
 * operand's part of it is a run too. One that needs a cast or broadcasting is staged in scratch,
 * and kept while later tiles need the same, so the kernel sees long runs however short the rows. */
#include <string.h>

#include "plugins/cpu/glue/plan.h"

enum {
    OUTPUT = 2, /* the stream after the operands */
    STAGED_BYTES = 4096,
    DIRECT_BYTES = 32768,
};

static void plan_loops(binary_plan *p, const td_job *job)
{
    const td_shape *output = &job->outputs[0].shape, none = {0};
    tiled_loop loops[TD_MAX_RANK];
    for (int s = 0; s < STREAMS; s++) {
        const int input = s == OUTPUT ? 0 : p->operands[s].input;
        const td_shape *shape = s == OUTPUT ? output
                                : input < 0 ? &none
                                            : &job->inputs[input].shape;
        for (int64_t back = 1, stride = 1; back <= output->rank; back++) {
            const int64_t extent = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
            loops[output->rank - back].extent = output->dims[output->rank - back];
            loops[output->rank - back].stride[s] = extent > 1 ? stride : 0;
            stride *= extent;
        }
    }
    for (int axis = 0; axis < output->rank; axis++)
        nest_add(&p->loops, loops[axis]);
    if (p->loops.count == 0)
        p->loops.loops[p->loops.count++] = (tiled_loop){1, 1};
}

static bool needs_cast(const binary_operand *operand)
{
    return !changes_nothing(&operand->cast) || is_half(operand->cast.to);
}

static void plan_tiles(binary_plan *p)
{
    const int64_t most = STAGED_BYTES / size_of(p->lane);
    p->all_loops = p->loops.count;
    p->inner = p->operands[0].inner = p->operands[1].inner = 1;
    tiled_loop *level = &p->loops.loops[p->loops.count - 1];
    for (; p->loops.count > 1 && 2 * p->inner * level->extent <= most; p->loops.count--, level--) {
        p->inner *= level->extent;
        for (int s = 0; s < OUTPUT; s++)
            p->operands[s].inner *= level->stride[s] ? level->extent : 1;
    }
    bool stages = p->inner > 1 || p->result != p->output;
    for (int s = 0; s < OUTPUT; s++)
        stages |= level->stride[s] && needs_cast(&p->operands[s]);
    level->step =
        td_min((stages ? most : DIRECT_BYTES / size_of(p->lane)) / p->inner, level->extent);
    p->room = stages ? td_max(td_min(2 * level->step, level->extent) * p->inner, BLOCK) : BLOCK;
}

double plan_binary(glue_plan *plan, const td_job *job)
{
    const td_binary *op = &job->op.binary;
    binary_plan *p = &plan->binary;
    const element type = (element)op->dtype;
    td_binary_mode mode = op->mode;
    const bool mirrored = mode == TD_BINARY_GT || mode == TD_BINARY_GE;
    if (mirrored)
        mode = mode == TD_BINARY_GT ? TD_BINARY_LT : TD_BINARY_LE;
    if (type == BOOL && (mode == TD_BINARY_ADD || mode == TD_BINARY_MUL))
        mode = mode == TD_BINARY_ADD ? TD_BINARY_MAX : TD_BINARY_MIN;

    p->lane = type == BOOL ? U8 : lane_for(type);
    p->output = (element)job->outputs[0].dtype;
    p->result = lane_for(p->output);
    p->kernel = plan->tools.glue->find_binary(mode, p->lane);
    p->scalar = op->scalar;
    double seconds = 0;
    for (int i = 0; i < 2; i++) {
        binary_operand *operand = &p->operands[i ^ mirrored ^ op->scalar_first];
        if (i == job->input_count) {
            *operand = (binary_operand){-1, {F64, type}};
            continue;
        }
        *operand = (binary_operand){i, casting_from(&job->inputs[i], type)};
        seconds +=
            cast_seconds(plan->tools, &operand->cast, td_shape_elements(&job->inputs[i].shape));
    }
    plan_loops(p, job);
    plan_tiles(p);

    const int64_t count = td_shape_elements(&job->outputs[0].shape);
    if (mode == TD_BINARY_DIV && !is_float(type))
        return seconds + (double)count * (size_of(type) == 8 ? 3e-9 : 0.3e-9);
    return seconds + pass_seconds(plan->tools, is_half(type) ? 3 : p->inner > 1, count, p->lane);
}

typedef struct stage {
    const char *source;
    char *buffers[2];
    int64_t offset, length; /* of what `data` holds */
    const char *data;
    bool constant; /* within a tile */
} stage;

static char *spare_buffer(const stage *s)
{
    return s->buffers[s->data == s->buffers[0]];
}

/* Points s->data at an operand's elements for a tile, in the kernel's type. */
static void load_operand(toolkit tools, const binary_plan *p, int side, stage *s, int64_t offset,
                         int64_t length)
{
    const binary_operand *operand = &p->operands[side];
    const tiled_loop *tiled = &p->loops.loops[p->loops.count - 1];
    if (offset == s->offset && (length <= s->length || s->constant))
        return;
    s->offset = offset;
    s->length = length;
    s->data = s->source + offset * size_of(operand->cast.from);
    int64_t own = (tiled->stride[side] ? length : 1) * operand->inner;
    if (own == length * p->inner && own >= BLOCK && !needs_cast(operand))
        return;

    cast_row(tools, &operand->cast, s->buffers[0], s->data, own);
    s->data = s->buffers[0];
    if (is_half(operand->cast.to))
        s->data =
            cast_view(tools, &(casting){operand->cast.to, F32}, spare_buffer(s), s->data, own);

    /* From the inside out, `own` items of `size` bytes remain to be spread. */
    int64_t size = size_of(p->lane);
    for (const tiled_loop *level =
             &p->loops.loops[s->constant ? p->loops.count - 1 : p->all_loops - 1];
         level >= tiled; level--) {
        const int64_t extent = s->constant ? BLOCK : level == tiled ? length : level->extent;
        if (level->stride[side]) {
            own /= extent;
        } else {
            tools.glue->repeat(spare_buffer(s), s->data, size, own, extent);
            s->data = spare_buffer(s);
        }
        size *= extent;
    }
}

static void binary_task(worker *w, const void *context, int64_t first, int64_t count)
{
    const glue_plan *plan = context;
    const binary_plan *p = &plan->binary;
    const td_run *run = w->session->run;
    const int tiled = p->loops.count - 1;
    stage stages[2];
    for (int side = 0; side < 2; side++) {
        const binary_operand *operand = &p->operands[side];
        stages[side] = (stage){
            operand->input < 0 ? (const void *)&p->scalar : run->inputs[operand->input].host,
            {scratch_take(w, p->room, p->lane), scratch_take(w, p->room, p->lane)},
            .offset = -1,
            .constant = operand->inner == 1 && p->loops.loops[tiled].stride[side] == 0};
        /* The kernel reads a whole block of a tile that is shorter. */
        for (int i = 0; i < 2; i++)
            memset(stages[side].buffers[i], 0, (size_t)BLOCK * size_of(p->lane));
    }
    char *results = scratch_take(w, p->room, p->lane);

    for (cursor c = cursor_at(&p->loops, first); count > 0;
         count--, cursor_advance(&p->loops, &c)) {
        checkpoint(w);
        const int64_t length = cursor_length(&p->loops, &c, tiled), outputs = length * p->inner;
        for (int side = 0; side < 2; side++)
            load_operand(plan->tools, p, side, &stages[side], c.offset[side], length);
        char *target = (char *)run->outputs[0].host + c.offset[OUTPUT] * size_of(p->output);
        const bool direct = p->result == p->output && outputs >= BLOCK;
        p->kernel(direct ? target : results, stages[0].data, !stages[0].constant, stages[1].data,
                  !stages[1].constant, td_max(outputs, BLOCK));
        if (!direct)
            cast_row(plan->tools, &(casting){p->result, p->output}, target, results, outputs);
    }
}

void run_binary(session *s, const glue_plan *plan)
{
    run_tasks(s, nest_tiles(&plan->binary.loops), plan->seconds, binary_task, plan);
}
