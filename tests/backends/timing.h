/* Timing a plugin on cases from a file. */
#pragma once

#include "tests/backends/trial.h"

/* Prints a table. See cases.h for the file. */
td_code time_cases(harness *h, const char *path, td_error *error);
