/* The memory budget: who holds how much of it, and who waits for it. Thread-safe. */
#pragma once

#include "daemon/settings.h"
#include "daemon/store/alarm.h"
#include "daemon/turns.h"

/* Amounts up to this never wait behind larger ones. */
enum { TD_SMALL_BYTES = 64 << 10 };

typedef struct td_budget td_budget;

/* Borrows both. */
td_budget *td_budget_create(const td_settings *settings, td_alarm *alarm);

/* After the last charge is released. */
void td_budget_destroy(td_budget *budget);

/* A part of the budget that is held. One thread uses it at a time. A zeroed one holds nothing. */
typedef struct td_charge {
    td_budget *budget;
    td_caller *caller; /* counted while `bytes` is not 0; NULL for the daemon's own */
    td_purpose purpose;
    int64_t bytes;
} td_charge;

/* Changes a charge at once, for memory that cannot wait. Growth fails past the whole budget, or
 * past the caller's share of it. */
td_code td_charge_resize(td_charge *charge, int64_t bytes, td_error *error);
void td_charge_release(td_charge *charge);

/* Likewise, whatever the caller's share, for a request that is under way. */
td_code td_charge_insist(td_charge *charge, int64_t bytes, td_error *error);

/* Moves `bytes`, which it must have, to a charge of their own. */
td_charge td_charge_split(td_charge *charge, int64_t bytes);

/* Takes the bytes off their caller, and counts them as the daemon's own, for this purpose. */
void td_charge_adopt(td_charge *charge, td_purpose purpose);

typedef enum td_claim_kind {
    TD_CLAIM_EXACT,
    TD_CLAIM_GUESSED, /* for a message of unknown size, which therefore takes a receive slot */
    TD_CLAIM_EXPECTED /* for one that may never come: no charge, but it holds back other messages */
} td_claim_kind;

/* A wish for memory, for TD_FOR_WORK or TD_FOR_INTAKE. */
typedef struct td_claim td_claim;
struct td_claim {
    td_caller *caller;
    td_purpose purpose;
    int64_t bytes;
    td_claim_kind kind;
    int64_t deadline_ns;

    /* Called on whichever thread frees the memory, which may be inside gRPC. */
    void (*decided)(td_claim *claim);

    /* The outcome. A granted charge is the claimant's to release. */
    _Atomic enum { TD_CLAIM_GRANTED, TD_CLAIM_WAITING, TD_CLAIM_NO_ROOM, TD_CLAIM_EXPIRED } state;
    td_charge charge;

    td_turn turn;
    td_claim *next_decided;
};

/* True if the claim is granted at once. Otherwise `decided` is called, perhaps before this returns.
 * Claims are made on the poller, which therefore knows when to call td_budget_expire. */
bool td_budget_claim(td_budget *budget, td_claim *claim);

/* Has the claim expire now, if it is still waiting. */
void td_budget_withdraw(td_budget *budget, td_claim *claim);

/* TD_OK for a claim that was granted, or else why it was not. */
td_code td_budget_outcome(td_budget *budget, const td_claim *claim, td_error *error);

/* Gives up the slot or the expectation of a granted claim, if it still has one. */
void td_budget_end_guess(td_budget *budget, td_claim *claim);

int64_t td_budget_in_use(td_budget *budget);

/* Likewise, and what that is for. */
int64_t td_budget_itemise(td_budget *budget, int64_t held[TD_PURPOSES]);

/* The most that a claim for work could ever get, beside what is stored now. */
int64_t td_budget_most_work(td_budget *budget);

/* How much memory spare buffers and device copies may take beside what is held. */
int64_t td_budget_room_for_spares(td_budget *budget);

bool td_budget_has_waiters(td_budget *budget);

/* Ends waits that have lasted too long. Returns whether a claim waits for what others hold. */
bool td_budget_expire(td_budget *budget);

/* Whether more than small amounts have come or gone since the last call. Any change sets the alarm.
 */
bool td_budget_was_busy(td_budget *budget);
