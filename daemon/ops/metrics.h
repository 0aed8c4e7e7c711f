/* Counts and times of requests, by op, model and backend. Thread-safe. */
#pragma once

#include "daemon/scheduler/request.h"
#include "proto/channel.h"
#include "proto/messages.h"

/* The upper bounds of a histogram's buckets, in nanoseconds. A last one has none. */
#define TD_BUCKETS 8
extern const int64_t td_bucket_bounds[TD_BUCKETS];

typedef struct td_metrics td_metrics;

/* NULL if out of memory. */
td_metrics *td_metrics_create(void);

/* Takes NULL too. */
void td_metrics_destroy(td_metrics *metrics);

/* Takes a request that is over, however far it came. `model` is a served one, or "". */
void td_metrics_record(td_metrics *metrics, const td_request *request, const char *model,
                       td_code code);

/* Sets `requests` and `steps`. Check the arena afterwards. */
void td_metrics_report(td_metrics *metrics, td_arena *arena, pb_status_response *status);

/* The codes that have occurred. `count` starts at 0. */
pb_outcome **td_report_outcomes(td_arena *arena, const uint64_t by_code[TD_CODE_COUNT],
                                size_t *count);
