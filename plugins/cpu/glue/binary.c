/* Broadcasting arithmetic and comparisons.
 *
 * A tile is a run of the output: some steps of one loop, and all of the loops inside it. Each
 * operand's part of it is a run too. The kernels broadcast along and across long rows. For short
 * rows or a cast, an operand is staged in scratch, and kept while later tiles need the same. */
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
    return operand->cast.from != operand->cast.to || operand->cast.from_quant.scale != 0;
}

/* Whether the kernels do better to take each step of that loop as a row. Below two blocks, that is
 * only if it saves spreading an operand again for every tile. */
static bool suits_rows(const binary_plan *p, const tiled_loop *level)
{
    bool has_column = false;
    for (int s = 0; s < OUTPUT; s++)
        has_column |= p->operands[s].inner == 1 && level->stride[s];
    return p->inner * size_of(p->output) >= (has_column ? 1 : 2) * BLOCK;
}

/* Moves loops inside the tile while two steps would still fit, and returns the next one. */
static tiled_loop *enclose_loops(binary_plan *p)
{
    const bool casts = needs_cast(&p->operands[0]) || needs_cast(&p->operands[1]);
    p->all_loops = p->loops.count;
    p->inner = p->operands[0].inner = p->operands[1].inner = 1;
    tiled_loop *level = &p->loops.loops[p->loops.count - 1];
    for (; p->loops.count > 1; p->loops.count--, level--) {
        const int64_t most = suits_rows(p, level)    ? STAGED_BYTES / 2
                             : p->inner > 1 || casts ? STAGED_BYTES
                                                     : DIRECT_BYTES;
        if (p->inner * level->extent > most / 2 / size_of(p->lane))
            break;
        p->inner *= level->extent;
        for (int s = 0; s < OUTPUT; s++)
            p->operands[s].inner *= level->stride[s] ? level->extent : 1;
    }
    return level;
}

static void plan_tiles(binary_plan *p)
{
    tiled_loop *tiled = enclose_loops(p);
    p->by_rows = suits_rows(p, tiled);
    const bool tiny = tiled->extent * p->inner < BLOCK;
    bool stages = false;
    for (int s = 0; s < OUTPUT; s++) {
        binary_operand *operand = &p->operands[s];
        const bool moves = tiled->stride[s] != 0;
        operand->repeats = operand->inner == 1 && (p->by_rows || !moves);
        operand->spreads =
            !operand->repeats && (operand->inner < p->inner || !(p->by_rows || moves));
        operand->staged = operand->spreads || needs_cast(operand) || tiny;
        stages |= operand->staged && !operand->repeats;
    }
    const int64_t most = (stages ? STAGED_BYTES : DIRECT_BYTES) / size_of(p->lane);
    tiled->step = td_min(most / p->inner, tiled->extent);
    p->room =
        td_max(td_min(2 * tiled->step, tiled->extent) * (stages ? p->inner : p->by_rows), BLOCK);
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

    p->lane = type;
    p->output = (element)job->outputs[0].dtype;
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
        return seconds + (double)count * (size_of(type) == 8 ? 1.5e-9 : 0.2e-9);
    return seconds + pass_seconds(plan->tools,
                                  is_half(type) + p->operands[0].spreads + p->operands[1].spreads,
                                  count, p->lane);
}

typedef struct stage {
    const char *source;
    char *buffers[2];
    int64_t offset, length; /* of what `data` holds */
    const char *data;
} stage;

static char *spare_buffer(const stage *s)
{
    return s->buffers[s->data == s->buffers[0]];
}

/* Broadcasts `own` staged elements, from the innermost loop out. */
static void spread(toolkit tools, const binary_plan *p, int side, stage *s, int64_t own)
{
    const int tiled = p->loops.count - 1;
    int64_t size = size_of(p->lane);
    for (int level = p->all_loops - 1; level >= tiled + p->by_rows; level--) {
        const int64_t extent = level == tiled ? s->length : p->loops.loops[level].extent;
        if (p->loops.loops[level].stride[side]) {
            own /= extent;
        } else {
            tools.glue->repeat(spare_buffer(s), s->data, size, own, extent);
            s->data = spare_buffer(s);
        }
        size *= extent;
    }
}

/* An operand's elements for a tile, in the kernel's type. */
static binary_source load_operand(toolkit tools, const binary_plan *p, int side, stage *s,
                                  int64_t offset, int64_t length)
{
    const binary_operand *operand = &p->operands[side];
    const bool moves = p->loops.loops[p->loops.count - 1].stride[side] != 0;
    if (offset != s->offset || length > s->length) {
        const int64_t own = (moves ? length : 1) * operand->inner;
        s->offset = offset;
        s->length = length;
        s->data = s->source + offset * size_of(operand->cast.from);
        if (operand->staged) {
            cast_row(tools, &operand->cast, s->buffers[0], s->data, own);
            s->data = s->buffers[0];
        }
        if (operand->spreads)
            spread(tools, p, side, s, own);
    }
    const int64_t row = !moves ? 0 : operand->repeats ? 1 : p->inner;
    return (binary_source){s->data, row * size_of(p->lane), operand->repeats};
}

static stage stage_create(worker *w, const binary_plan *p, const binary_operand *operand)
{
    stage s = {operand->input < 0 ? (const void *)&p->scalar
                                  : w->session->run->inputs[operand->input].host,
               .offset = -1};
    /* The kernel reads a whole block of a tile that is shorter. */
    for (int i = 0; i < operand->staged + operand->spreads; i++)
        s.buffers[i] =
            memset(scratch_take(w, p->room, p->lane), 0, (size_t)BLOCK * size_of(p->lane));
    return s;
}

static void binary_task(worker *w, const void *context, int64_t first, int64_t count)
{
    const glue_plan *plan = context;
    const binary_plan *p = &plan->binary;
    const int size = size_of(p->output), least = BLOCK / size;
    stage stages[] = {stage_create(w, p, &p->operands[0]), stage_create(w, p, &p->operands[1])};
    for (cursor c = cursor_at(&p->loops, first); count > 0;
         count--, cursor_advance(&p->loops, &c)) {
        checkpoint(w);
        const int64_t length = cursor_length(&p->loops, &c, p->loops.count - 1);
        const int64_t width = p->by_rows ? p->inner : length * p->inner;
        char *target = (char *)w->session->run->outputs[0].host + c.offset[OUTPUT] * size;
        _Alignas(MAX_VECTOR) char block[BLOCK];
        p->kernel(&(binary_rows){width < least ? block : target,
                                 {load_operand(plan->tools, p, 0, &stages[0], c.offset[0], length),
                                  load_operand(plan->tools, p, 1, &stages[1], c.offset[1], length)},
                                 p->by_rows ? length : 1,
                                 td_max(width, least),
                                 c.offset[OUTPUT]});
        if (width < least)
            memcpy(target, block, (size_t)(width * size));
    }
}

void run_binary(session *s, const glue_plan *plan)
{
    run_tasks(s, nest_tiles(&plan->binary.loops), plan->seconds, binary_task, plan);
}
