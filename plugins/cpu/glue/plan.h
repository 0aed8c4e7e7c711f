/* The plans of the glue ops. Each op has a function that plans it and returns its own share of
 * the time, and one that runs it. Neither is called for an empty output. */
#pragma once

#include "plugins/cpu/glue/cast.h"
#include "plugins/cpu/glue/lines.h"
#include "plugins/cpu/glue/nest.h"
#include "plugins/cpu/reduce.h"

/* cast and sigmoid */
typedef struct unary_plan {
    casting input;
    bool sigmoid;
    int64_t count;
} unary_plan;

typedef struct binary_operand {
    int input; /* -1 for the scalar */
    casting cast;
    int64_t inner; /* its own elements under one step of the tiled loop */
    bool repeats;  /* has one element for each row of the kernel */
    bool spreads;  /* must be broadcast in scratch */
    bool staged;
} binary_operand;

typedef struct binary_plan {
    nest loops;    /* strides of the two operands and the output, in elements */
    int all_loops; /* counts those inside a tile too, which follow the nest's own */
    binary_operand operands[2];
    element lane, output;
    binary_fn *kernel;
    int64_t inner; /* outputs under one step of the tiled loop */
    bool by_rows;  /* each step is a row for the kernel, rather than the whole tile */
    int64_t room;  /* elements that a staged tile may need */
    double scalar;
} binary_plan;

typedef struct softmax_plan {
    line_tiling tiling;
    casting input, output;
    bool unstaged; /* a full tile is computed where it lies, across the tensors */
} softmax_plan;

typedef struct top_k_plan {
    line_tiling tiling;
    casting input; /* to the type that keys are made from */
    int64_t k;
    bool smallest;
} top_k_plan;

typedef struct top_one_plan {
    reduce_plan search;
    td_lines lines;
} top_one_plan;

typedef struct glue_plan glue_plan;
typedef double glue_plan_fn(glue_plan *plan, const td_job *job);
typedef void glue_run_fn(session *s, const glue_plan *plan);

struct glue_plan {
    toolkit tools;
    double seconds;
    glue_run_fn *run; /* NULL if there is nothing to do */
    union {
        unary_plan unary;
        binary_plan binary;
        nest transpose; /* strides of the input and the output, in bytes */
        softmax_plan softmax;
        top_k_plan top_k;
        top_one_plan top_one;
    };
};

glue_plan_fn plan_unary, plan_binary, plan_transpose, plan_softmax, plan_top_k, plan_top_one;
glue_run_fn run_unary, run_binary, run_transpose, run_softmax, run_top_k, run_top_one;

/* False if the job is no glue op. */
bool glue_plan_init(glue_plan *plan, const kernels *core, const td_job *job);

/* Memory that the tasks of one run share. Without it the session has failed. */
typedef struct shared_memory {
    const td_host *host;
    char *bytes;
    size_t size;
} shared_memory;

shared_memory shared_memory_create(session *s, int64_t size);
void shared_memory_destroy(shared_memory *memory);
