/* Disturbing a run at a chosen moment, through the memory that the host gives to the plugin. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct disturbance {
    enum { UNDISTURBED, CANCEL, STARVE } kind;
    int64_t at; /* the allocation to strike at, from 1; a cancel at 0 comes before the run */
} disturbance;

/* Holds for the runs that follow. None may be in progress. */
void disturb(disturbance how);

const int *cancel_flag(void);

/* For td_host_policy. */
bool charge_memory(void *context, size_t bytes);
void refund_memory(void *context, size_t bytes);

int64_t bytes_on_loan(void);
