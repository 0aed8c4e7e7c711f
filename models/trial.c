/* Finds a model's faults when it is loaded, though its shapes come only with a request. */
#include "models/form.h"

td_code td_model_try(const td_model *model, td_port *outputs, td_error *error)
{
    const td_model_info *info = &model->info;
    TD_CLEANUP(td_arena_clear) td_arena kept = {0};
    td_builder b = {&kept, .is_trial = true};
    td_term **inputs = TD_SCRATCH(&b, td_term *, info->inputs.count);
    td_term **results = TD_SCRATCH(&b, td_term *, info->outputs.count);
    for (size_t i = 0; !b.code && i < info->inputs.count; i++)
        inputs[i] = td_term_like(&b, info->inputs.at[i].dtype, &info->inputs.at[i].shape);
    if (!b.code)
        model->form->build(model, &b, inputs, results);
    for (size_t i = 0; outputs && !b.code && i < info->outputs.count; i++)
        outputs[i] = (td_port){outputs[i].name, results[i]->spec.dtype, results[i]->spec.shape};
    td_arena_clear(&b.scratch);
    return b.code ? td_fail(error, b.code, "%s", b.error.message) : TD_OK;
}
