/* Which of the daemon's descriptors a child has mapped. Thread-safe.
 *
 * A descriptor has one loan for reading and one for writing, so that a plugin is never handed a
 * pointer through which it could spoil an input. */
#pragma once

#include "daemon/backends/child.h"

typedef struct td_loans td_loans;

typedef struct td_loan {
    uint64_t id; /* never used again, unlike the descriptor's number */
    bool is_mapped;
} td_loan;

/* From then on, td_unshare reaches the child. */
td_loans *td_loans_create(td_child *child);
void td_loans_destroy(td_loans *loans);

/* The loan for a descriptor, which is made if there is none. Its id is 0 for want of memory. */
td_loan td_loan_of(td_loans *loans, int fd, bool writable);

void td_loan_confirm(td_loans *loans, int fd, bool writable);

/* Between two lives. */
void td_loans_reset(td_loans *loans);
