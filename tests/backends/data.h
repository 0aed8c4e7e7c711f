/* Test data, and the memory that holds it. */
#pragma once

#include "tests/backends/trial.h"

/* Rounds as an op's output does: floats to nearest, integers half away from zero, saturating. */
long double rounded_to(td_dtype dtype, long double value);

long double lowest_of(td_dtype dtype);
long double highest_of(td_dtype dtype);

void store_element(td_dtype dtype, void *data, int64_t index, long double value);

void fill_input(const trial *t, void *data);
void fill_mask(const trial *t, void *data);

/* Zeroed memory between two inaccessible pages. The data touches one of them, so that straying that
 * way faults, and guard bytes fill the gap to the other. */
typedef struct guarded {
    uint8_t *data;
    size_t bytes;
    uint8_t *mapping;
    size_t mapped;
} guarded;

guarded guarded_create(size_t bytes, bool against_end);
void guarded_destroy(guarded *g);
void guarded_make_read_only(const guarded *g);
bool guards_intact(const guarded *g);
