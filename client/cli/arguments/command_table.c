#include "client/cli/arguments/option_table.h"

const command_facts command_table[] = {
    {"pool", POOL, 2, ANY_NUMBER, "max|avg|l2|lp IN...", "Pool windows along one to three axes",
     "pool avg photo.jpg --kernel 4,4 -o small.png"},
    {"reduce", REDUCE, 2, ANY_NUMBER, "MODE IN...", "Reduce any set of axes",
     "reduce mean table.csv --axes 0 --skip-nan"},
    {"contract", CONTRACT, 2, ANY_NUMBER, "sum|product|all|any|max IN...",
     "Reduce a rank-4 tensor, moving the other axes to the right",
     "contract sum features.npy --axes 1,3"},
    {"run", RUN, 1, ANY_NUMBER, "GRAPH.json [NAME=]IN...",
     "Run a graph of several steps in one call",
     "run embeddings.json tokens=tokens.npy mask=mask.npy -o results"},
    {"infer", INFER, 1, ANY_NUMBER, "MODEL [NAME=]IN...", "Run a model that the daemon serves",
     "infer resnet18 images.npy -o scores.npy"},
    {"validate", VALIDATE, 0, 0, "COMMAND...",
     "Give output shapes and each backend's verdict, sending no data",
     "validate pool avg images.npy --adaptive 7,7"},
    {"bench", BENCH, 0, 0, "COMMAND...", "Time an op or a graph through the daemon",
     "bench --seconds 0.2 reduce sum matrix.npy --axes 1"},

    {"put", PUT, 2, 2, "NAME IN", "Keep a tensor in the daemon's memory, as @NAME",
     "put frames frames.npy --ttl 10m"},
    {"get", GET, 1, 1, "NAME", "Fetch a resident tensor, or a view of it",
     "get 'frames[3]' -o frame.npy"},
    {"rm", RM, 1, 1, "NAME", "Remove a resident tensor", "rm frames"},
    {"ls", LS, 0, 1, "[FILE]", "List your resident tensors, or the keys of a file", "ls"},

    {"show", SHOW, 1, 1, "IN", "Describe a tensor, or draw a plane of it as a heat map",
     "show images.npy --slice 0,2 -o map.png"},
    {"convert", CONVERT, 1, 2, "IN OUT", "Write a file in another format",
     "convert table.csv table.npy --dtype float32"},

    {"models", MODELS, 0, 1, "[MODEL]", "List the served models, with their inputs and outputs",
     "models"},
    {"backends", BACKENDS, 0, 0, "", "List the daemon's backends and devices", "backends"},
    {"status", STATUS, 0, 0, "", "Show the daemon's memory, backends and traffic", "status"},
    {0},
};
