/* Several quick runs of models that cross to their process together, since waking it costs more
 * than they do. Each is still a run of its own, so none changes another's result.
 *
 * A convoy carries only copies. So its riders may leave at any time, and one that fails or is late
 * has done no harm: it is simply run again, alone. One thread uses a convoy. */
#pragma once

#include "daemon/backends/plans.h"
#include "host/protocol.h"

/* Starts zeroed. */
typedef struct td_convoy {
    struct td_channel *channel;
    bool is_away;
    int count, operand_count;
    struct td_rider {
        td_cached_plan *plan; /* held, since the run may outlast its request */
        int first_operand;
        double seconds; /* that its run took; below 0 unless that has succeeded in time */
    } riders[TD_MOST_RIDERS];
} td_convoy;

/* Whether a run is of the kind, and small enough. Of the launch it needs the model and the specs.
 */
bool td_convoy_takes(const td_backend_device *device, const td_launch *launch);

/* For up to TD_MOST_RIDERS such runs on one device. Gives its seat, or -1 if its plan is not ready.
 */
int td_convoy_board(td_convoy *convoy, td_cached_plan *plan, const td_launch *launch);

/* Runs them all, but waits for no more than a tick. */
void td_convoy_drive(td_convoy *convoy);

/* Whether the run in that seat, which may be -1, has succeeded in time. */
bool td_convoy_has_brought(const td_convoy *convoy, int seat);

/* For one that has: ends as td_plan_run would. */
td_code td_convoy_alight(const td_convoy *convoy, int seat, td_launch *launch, td_error *error);

/* Cancels what is still running, and waits for its end. */
void td_convoy_clear(td_convoy *convoy);
