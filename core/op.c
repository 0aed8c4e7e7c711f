#include <string.h>

#include "core/error.h"
#include "core/resolve.h"
#include "core/spec.h"

static const struct op_facts {
    const char *name;
    int least_inputs, most_inputs;
    const char *inputs_text;
    td_code (*resolve)(const td_op *op, td_job *job, td_error *error);
} kinds[TD_OP_END] = {
    [TD_OP_POOL] = {"pool", 1, 1, "one", td_resolve_pool},
    [TD_OP_REDUCE] = {"reduce", 1, 2, "one, or one and a mask", td_resolve_reduce},
    [TD_OP_CONTRACT] = {"contract", 1, 1, "one", td_resolve_contract},
    [TD_OP_CAST] = {"cast", 1, 1, "one", td_resolve_cast},
    [TD_OP_TRANSPOSE] = {"transpose", 1, 1, "one", td_resolve_transpose},
    [TD_OP_RESHAPE] = {"reshape", 1, 1, "one", td_resolve_reshape},
    [TD_OP_SQUEEZE] = {"squeeze", 1, 1, "one", td_resolve_squeeze},
    [TD_OP_UNSQUEEZE] = {"unsqueeze", 1, 1, "one", td_resolve_unsqueeze},
    [TD_OP_BINARY] = {"binary", 1, 2, "two, or one and a scalar", td_resolve_binary},
    [TD_OP_SIGMOID] = {"sigmoid", 1, 1, "one", td_resolve_sigmoid},
    [TD_OP_SOFTMAX] = {"softmax", 1, 1, "one", td_resolve_softmax},
    [TD_OP_TOP_K] = {"top_k", 1, 1, "one", td_resolve_top_k},
    [TD_OP_MODEL] = {"model"},
};

const char *td_op_kind_name(td_op_kind kind)
{
    return kind > TD_OP_NONE && kind < TD_OP_END ? kinds[kind].name : "unknown";
}

td_code td_op_resolve(const td_op *op, const td_spec *inputs, int input_count, td_job *job,
                      td_error *error)
{
    if (op->kind <= TD_OP_NONE || op->kind >= TD_OP_END)
        return td_invalid(error, "op is not set, or is of a kind that this version does not know");
    if (op->kind == TD_OP_MODEL)
        return td_invalid(error, "op is a model; only a file in the model folder can have one");
    const struct op_facts *kind = &kinds[op->kind];
    if (input_count < kind->least_inputs || input_count > kind->most_inputs)
        return td_invalid(error, "%s has %d inputs; it takes %s", kind->name, input_count,
                          kind->inputs_text);

    memset(job, 0, sizeof *job);
    job->input_count = input_count;
    for (int i = 0; i < input_count; i++) {
        TD_TRY(td_spec_check(&inputs[i], "input", error));
        td_spec_copy(&job->inputs[i], &inputs[i]);
    }
    TD_TRY(kind->resolve(op, job, error));
    for (int i = 0; i < job->output_count; i++)
        TD_TRY(td_spec_check(&job->outputs[i], "output", error));
    return TD_OK;
}
