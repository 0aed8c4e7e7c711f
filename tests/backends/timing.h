/* Timing a plugin on cases from a file. */
#pragma once

#include "tests/backends/trial.h"

/* Each line is a JSON object, as in tests/bench/cases.jsonl. Prints a table. */
td_code time_cases(harness *h, const char *path, td_error *error);
