/* The suites of trials. Each gives the same trials for the same seed. */
#pragma once

#include "tests/backends/trial.h"

void suite_faults(harness *h);
void suite_acl(harness *h);
void suite_edges(harness *h);
void suite_random(harness *h);
void suite_options(harness *h);
void suite_large(harness *h);
void suite_vast(harness *h);
void suite_huge(harness *h);
void suite_glue_edges(harness *h);
void suite_glue_random(harness *h);
void suite_cases(harness *h);

/* The filling itself, unless the op's answer would then be unspecified. */
filling filling_for(const td_op *op, filling wanted);
