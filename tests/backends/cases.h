/* Trials from a file. Each line is a JSON object, as in tests/bench/cases.jsonl. */
#pragma once

#include "tests/backends/trial.h"

typedef td_code case_fn(harness *h, const trial *t, const td_job *job, td_error *error);

/* Stops at the first line that is invalid, or for which `visit` fails. */
td_code visit_cases(harness *h, const char *path, case_fn *visit, td_error *error);
