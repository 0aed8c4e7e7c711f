/* Gives a program's steps their jobs, and its values their specs. */
#pragma once

#include "core/program.h"

/* Whether all that comes before the first unresolved step is known. */
bool td_can_infer(const td_program *program);

/* Resolves that step, whose operands are connected. */
td_code td_infer_step(td_program *program, const td_step *step, td_error *error);
