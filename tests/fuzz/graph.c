/* Graph JSON, as far as a compiled program. */
#include "core/program.h"
#include "core/util.h"
#include "graphfile/graph_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    td_error error = {0};
    TD_CLEANUP(td_graph_file_clear) td_graph_file file = {0};
    td_input inputs[4];
    if (!accepted(td_graph_file_parse(&file, data, size, &error), &error) ||
        file.inputs.count > TD_COUNT(inputs))
        return 0;
    for (size_t i = 0; i < file.inputs.count; i++)
        inputs[i] = (td_input){file.inputs.at[i], {{TD_FLOAT32, .shape = {4, {2, 3, 8, 8}}}}};
    const td_graph graph = {inputs, file.inputs.count, file.steps, file.step_count, file.outputs};
    td_program program;
    if (accepted(td_program_compile(&program, &graph, &error), &error))
        td_program_clear(&program);
    return 0;
}
