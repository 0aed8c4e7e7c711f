#include "graphfile/step.h"

#include <string.h>
#include <strings.h>

#include "core/error.h"
#include "core/parse.h"

typedef struct draft {
    td_step_text step;
    const char *op_name;
    td_pads pads;
} draft;

static const char *read_pool_mode(json_t *value, void *target)
{
    return td_parse_pool_mode(td_text_of(value), target);
}

static const char *read_reduce_mode(json_t *value, void *target)
{
    return td_parse_reduce_mode(td_text_of(value), target);
}

static const char *read_contract_mode(json_t *value, void *target)
{
    return td_parse_contract_mode(td_text_of(value), target);
}

static const char *read_layout(json_t *value, void *target)
{
    return td_parse_layout(td_text_of(value), target);
}

static const char *read_global(json_t *value, void *target)
{
    td_pool *pool = target;
    int64_t axes = 0;
    if (!json_is_boolean(value) &&
        (td_read_integer(value, &axes) || axes < 1 || axes > TD_MAX_SPATIAL))
        return "true, or a number of axes from 1 to 3";
    pool->global = !json_is_false(value);
    pool->global_axes = (int32_t)axes;
    return NULL;
}

static const char *read_pad(json_t *value, void *target)
{
    td_pads *pads = target;
    pads->padding = td_padding_from_name(td_text_of(value));
    return pads->padding || td_read_integers(value, pads->at, TD_COUNT(pads->at), &pads->count)
               ? NULL
               : "a list of up to six whole numbers, \"same\" or \"same-lower\"";
}

static const char *read_ceil(json_t *value, void *target)
{
    const bool keep = strcasecmp(td_text_of(value), "keep") == 0;
    *(td_rounding *)target = keep                  ? TD_ROUND_CEIL_KEEP
                             : json_is_true(value) ? TD_ROUND_CEIL
                                                   : TD_ROUND_FLOOR;
    return keep || json_is_boolean(value) ? NULL : "true, false or \"keep\"";
}

/* A descriptor's 0 would mean the default. */
static const char *read_power(json_t *value, void *target)
{
    return td_read_real(value, target) || !(*(double *)target > 0) ? "a number above 0" : NULL;
}

static const char *read_scalar(json_t *value, void *target)
{
    td_binary *binary = target;
    binary->has_scalar = true;
    return td_read_real(value, &binary->scalar);
}

/* clang-format off */
#define FIELD_AT(key, member, reader, ...) {key, reader, offsetof(draft, member), __VA_ARGS__}
#define FIELD(kind, member, ...) FIELD_AT(#member, step.op.kind.member, __VA_ARGS__)
#define REQUIRED .required = true

/* What every step has, and then the op's own fields, each followed by a comma. */
#define FIELDS(...) (const td_field[]){                   \
        FIELD_AT("op", op_name, td_read_text),            \
        FIELD_AT("inputs", step.inputs, td_read_names),   \
        FIELD_AT("outputs", step.outputs, td_read_names), \
        FIELD_AT("backend", step.backend, td_read_text),  \
        __VA_ARGS__ {0}}

static const td_field *const fields_of[TD_OP_END] = {
    [TD_OP_POOL] = FIELDS(
        FIELD(pool, mode, read_pool_mode, REQUIRED),
        FIELD(pool, kernel, td_read_spatial),
        FIELD_AT("global", step.op.pool, read_global),
        FIELD(pool, adaptive, td_read_spatial),
        FIELD(pool, stride, td_read_spatial),
        FIELD(pool, dilation, td_read_spatial),
        FIELD_AT("pad", pads, read_pad),
        FIELD_AT("ceil", step.op.pool.rounding, read_ceil),
        FIELD(pool, count_pad, td_read_flag),
        FIELD(pool, p, read_power),
        FIELD(pool, layout, read_layout),
        FIELD(pool, indices, td_read_flag),
        FIELD(pool, out_quant, td_read_quant),
        FIELD(pool, skip_nan, td_read_flag),
    ),
    [TD_OP_REDUCE] = FIELDS(
        FIELD(reduce, mode, read_reduce_mode, REQUIRED),
        FIELD(reduce, axes, td_read_axes),
        FIELD(reduce, keep_dims, td_read_flag),
        FIELD(reduce, last, td_read_flag),
        FIELD(reduce, out_dtype, td_read_dtype),
        FIELD(reduce, skip_nan, td_read_flag),
    ),
    [TD_OP_CONTRACT] = FIELDS(
        FIELD(contract, mode, read_contract_mode, REQUIRED),
        FIELD(contract, axes, td_read_axes, REQUIRED),
        FIELD(contract, out_dtype, td_read_dtype),
        FIELD(contract, skip_nan, td_read_flag),
    ),
    [TD_OP_CAST] = FIELDS(
        FIELD(cast, dtype, td_read_dtype, REQUIRED),
        FIELD(cast, quant, td_read_quant),
        FIELD(cast, in_quant, td_read_quant),
        FIELD(cast, round, td_read_flag),
        FIELD(cast, saturate, td_read_flag),
    ),
    [TD_OP_TRANSPOSE] = FIELDS(FIELD(transpose, axes, td_read_axes),),
    [TD_OP_RESHAPE] = FIELDS(
        FIELD(reshape, shape, td_read_axes, REQUIRED),
        FIELD(reshape, allow_zero, td_read_flag),
    ),
    [TD_OP_SQUEEZE] = FIELDS(FIELD(squeeze, axes, td_read_axes),),
    [TD_OP_UNSQUEEZE] = FIELDS(FIELD(unsqueeze, axes, td_read_axes, REQUIRED),),
    [TD_OP_BINARY] = FIELDS(
        FIELD_AT("scalar", step.op.binary, read_scalar),
        FIELD(binary, scalar_first, td_read_flag),
        FIELD(binary, dtype, td_read_dtype),
    ),
    [TD_OP_SIGMOID] = FIELDS(),
    [TD_OP_SOFTMAX] = FIELDS(FIELD(softmax, axes, td_read_axes),),
    [TD_OP_TOP_K] = FIELDS(
        FIELD(top_k, k, td_read_integer, REQUIRED),
        FIELD(top_k, axes, td_read_axes),
        FIELD(top_k, smallest, td_read_flag),
    ),
};
/* clang-format on */

/* Each mode of binary is written as an op of its own. */
static bool is_named_by_kind(td_op_kind kind)
{
    return fields_of[kind] && kind != TD_OP_BINARY;
}

const char *td_step_op_name(const td_op *op)
{
    return op->kind == TD_OP_BINARY ? td_binary_mode_name(op->binary.mode)
                                    : td_op_kind_name(op->kind);
}

static td_code read_kind(const json_t *name, td_op *op, td_error *error)
{
    const td_binary_mode mode = td_binary_mode_from_name(td_text_of(name));
    if (mode) {
        op->kind = TD_OP_BINARY;
        op->binary.mode = mode;
        return TD_OK;
    }
#define MODE_WORD(id, word) " " word
    char known[256] = "one of" TD_BINARY_MODES(MODE_WORD);
    for (op->kind = TD_OP_NONE; op->kind < TD_OP_MODEL; op->kind++) {
        if (!is_named_by_kind(op->kind))
            continue;
        if (strcasecmp(td_text_of(name), td_op_kind_name(op->kind)) == 0)
            return TD_OK;
        snprintf(strchr(known, 0), sizeof known - strlen(known), " %s", td_op_kind_name(op->kind));
    }
    return td_wrong_value("op", NULL, name, known, error);
}

td_code td_read_step(json_t *object, td_step_text *step, td_error *error)
{
    if (!json_is_object(object))
        return td_wrong_value("the step", NULL, object, "an object with an \"op\"", error);
    draft d = {.step.op.reserved = {0}};
    td_op *op = &d.step.op;
    TD_TRY(read_kind(json_object_get(object, "op"), op, error));
    TD_TRY(td_read_fields(object, td_step_op_name(op), fields_of[op->kind], &d, error));
    if (op->kind == TD_OP_POOL)
        TD_TRY(td_pool_set_pads(&op->pool, &d.pads, "pool.pad", error));
    *step = d.step;
    return TD_OK;
}

bool td_is_model_step(const json_t *object)
{
    return strcasecmp(td_text_of(json_object_get(object, "op")), "model") == 0;
}

const char *td_read_steps(json_t *value, void *target)
{
    *(json_t **)target = value;
    return json_array_size(value) > 0 ? NULL : "a list of one or more steps";
}
