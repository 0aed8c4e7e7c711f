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
