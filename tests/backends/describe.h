/* Trials as text. */
#pragma once

#include "tests/backends/trial.h"

/* The op in tensorctl's words, and its input. */
void describe_trial(const trial *t, FILE *stream);
