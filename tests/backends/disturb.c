#include "tests/backends/disturb.h"

static disturbance planned;
static _Atomic int64_t allocations, on_loan;
static int cancelled;

void disturb(disturbance how)
{
    planned = how;
    allocations = 0;
    cancelled = how.kind == CANCEL && how.at == 0;
}

const int *cancel_flag(void)
{
    return &cancelled;
}

bool charge_memory(void *context, size_t bytes)
{
    (void)context;
    const bool strikes = ++allocations == planned.at;
    if (strikes && planned.kind == STARVE)
        return false;
    if (strikes && planned.kind == CANCEL)
        __atomic_store_n(&cancelled, 1, __ATOMIC_RELAXED);
    on_loan += (int64_t)bytes;
    return true;
}

void refund_memory(void *context, size_t bytes)
{
    (void)context;
    on_loan -= (int64_t)bytes;
}

int64_t bytes_on_loan(void)
{
    return on_loan;
}
