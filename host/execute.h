/* Runs a plan on tensors in host memory, whatever memory its device uses. */
#pragma once

#include "host/module.h"

typedef struct td_execution {
    const td_module *module;
    int device;
    const td_job *job;
    const td_plan *plan;
    td_operand inputs[TD_MAX_OPERANDS], outputs[TD_MAX_OPERANDS]; /* host pointers */
    const int *cancel;
} td_execution;

td_code td_execute_plan(const td_execution *execution, td_error *error);
