/* Which ops a plugin may not decline: pooling and reductions of the types in h->required, with
 * windows that 32-bit indices can express. Those that need float64 arithmetic count only if float64
 * is among the types. */
#pragma once

#include "tests/backends/trial.h"

/* Gives the outcome of the job, but a failure in place of declining what is required. */
td_code unless_required(const harness *h, const td_job *job, td_code outcome, td_error *error);
