#include "client/cli/commands.h"
#include "client/cli/models.h"
#include "client/cli/option_table.h"

const command_facts command_table[] = {
    {"pool", POOL, execute_command, 2, 2, "max|avg|l2|lp IN",
     "Pool windows along one to three axes",
     "pool max images.npy --kernel 3,3 --stride 2 --pad 1 -o pooled.npy"},
    {"reduce", REDUCE, execute_command, 2, 2, "MODE IN", "Reduce any set of axes",
     "reduce mean tokens.npy --axes 1 --mask mask.npy -o sentences.npy"},
    {"contract", CONTRACT, execute_command, 2, 2, "sum|product|all|any|max IN",
     "Reduce a rank-4 tensor, moving the other axes to the right",
     "contract sum features.npy --axes 1,3"},
    {"run", RUN, execute_command, 1, ANY_NUMBER, "GRAPH.json NAME=IN...",
     "Run a graph of several steps in one call",
     "run embeddings.json tokens=tokens.npy mask=mask.npy -o results"},
    {"infer", INFER, infer_command, 1, ANY_NUMBER, "MODEL [NAME=]IN...",
     "Run a model that the daemon serves", "infer resnet18 images.npy -o scores.npy"},
    {"validate", VALIDATE, validate_command, 0, 0, "COMMAND...",
     "Give output shapes and each backend's verdict, sending no data",
     "validate pool avg images.npy --adaptive 7,7"},
    {"bench", BENCH, bench_command, 0, 0, "COMMAND...", "Time an op or a graph through the daemon",
     "bench --seconds 0.2 reduce sum matrix.npy --axes 1"},

    {"put", PUT, transfer_command, 2, 2, "NAME IN",
     "Keep a tensor in the daemon's memory, as @NAME", "put frames frames.npy --ttl 10m"},
    {"get", GET, transfer_command, 1, 1, "NAME", "Fetch a resident tensor, or a view of it",
     "get 'frames[3]' -o frame.npy"},
    {"rm", RM, remove_command, 1, 1, "NAME", "Remove a resident tensor", "rm frames"},
    {"ls", LS, list_command, 0, 0, "", "List your resident tensors", "ls"},

    {"show", SHOW, transfer_command, 1, 1, "IN", "Print a tensor", "show pooled.npy"},

    {"models", MODELS, models_command, 0, 1, "[MODEL]",
     "List the served models, with their inputs and outputs", "models"},
    {"backends", BACKENDS, list_command, 0, 0, "", "List the daemon's backends and devices",
     "backends"},
    {0},
};
