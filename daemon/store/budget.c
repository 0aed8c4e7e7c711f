#include "daemon/store/budget.h"

#include <inttypes.h>
#include <pthread.h>
#include <utlist.h>

#include "core/error.h"

struct td_budget {
    const td_settings *settings;
    td_alarm *alarm;
    int64_t limit;
    int64_t large_limit;  /* the rest is kept for small amounts and scratch */
    int64_t intake_limit; /* messages lie in the heap, which is slow to shrink */

    pthread_mutex_t lock; /* guards every change to the rest */
    _Atomic int64_t total, held[TD_PURPOSES];
    int slots;
    int64_t expected;
    td_turns waiting[2]; /* for work, and for intake */
    atomic_int waiting_count;
    bool contended, alarm_is_set, busy;
};

td_budget *td_budget_create(const td_settings *settings, td_alarm *alarm)
{
    const int64_t limit = settings->memory;
    td_budget *budget = malloc(sizeof *budget);
    if (budget)
        *budget = (td_budget){settings,           alarm,     limit,
                              limit - limit / 16, limit / 4, PTHREAD_MUTEX_INITIALIZER};
    return budget;
}

void td_budget_destroy(td_budget *budget)
{
    free(budget);
}

static td_purpose by_size(td_purpose purpose, int64_t bytes)
{
    const bool small = bytes <= TD_SMALL_BYTES;
    if (purpose == TD_FOR_WORK || purpose == TD_FOR_SMALL_WORK)
        return small ? TD_FOR_SMALL_WORK : TD_FOR_WORK;
    if (purpose == TD_FOR_INTAKE || purpose == TD_FOR_SMALL_INTAKE)
        return small ? TD_FOR_SMALL_INTAKE : TD_FOR_INTAKE;
    return purpose;
}

/* A caller that holds some memory gets more only while it leaves as much to the others. One that
 * floods ends up with half, whereas one that holds nothing may take all there is. */
static bool within_share(int64_t held, int64_t wanted, int64_t available)
{
    return held == 0 || held + wanted <= available - wanted;
}

/* Call with the lock held, as for everything down to `settle`. */
static void add(_Atomic int64_t *sum, int64_t change)
{
    atomic_store_explicit(sum, *sum + change, memory_order_relaxed);
}

static void count(td_charge *charge, td_purpose purpose, int64_t bytes)
{
    td_budget *budget = charge->budget;
    add(&budget->total, bytes - charge->bytes);
    add(&budget->held[charge->purpose], -charge->bytes);
    add(&budget->held[purpose], bytes);
    if (charge->caller) {
        charge->caller->held[charge->purpose] -= charge->bytes;
        charge->caller->held[purpose] += bytes;
    }
    budget->busy |= td_max(bytes, charge->bytes) > TD_SMALL_BYTES;
    if (charge->bytes == 0 && bytes > 0)
        td_caller_retain(charge->caller);
    if (charge->bytes > 0 && bytes == 0)
        td_caller_release(charge->caller);
    charge->purpose = purpose;
    charge->bytes = bytes;

    if (!budget->alarm_is_set)
        td_alarm_set(budget->alarm, td_now_ns() + TD_IDLE_NS);
    budget->alarm_is_set = true;
}

typedef enum verdict { FITS, BEYOND_SHARE, NO_ROOM } verdict;

static verdict judge(const td_budget *budget, const td_claim *claim)
{
    const td_purpose purpose = by_size(claim->purpose, claim->bytes);
    const bool small = claim->bytes <= TD_SMALL_BYTES;
    int64_t available = (small ? budget->limit : budget->large_limit) - budget->total;
    const int64_t intake = budget->held[TD_FOR_INTAKE] + budget->expected;
    if (purpose == TD_FOR_INTAKE && intake > 0)
        available = td_min(available, budget->intake_limit - intake);

    /* One slot is kept for callers whose messages are small, so uploads never hold those up. */
    const bool needs_slot = claim->kind == TD_CLAIM_GUESSED;
    const int64_t slots = budget->settings->receive_slots;
    if (!within_share(claim->caller->held[purpose], claim->bytes, available) ||
        (needs_slot && claim->caller->slots >= slots / 2))
        return BEYOND_SHARE;
    if (needs_slot && budget->slots >= slots - !small)
        return NO_ROOM;
    return claim->bytes <= available ? FITS : NO_ROOM;
}

static void grant(td_budget *budget, td_claim *claim)
{
    claim->state = TD_CLAIM_GRANTED;
    claim->charge = (td_charge){budget, claim->caller, claim->purpose};
    if (claim->kind == TD_CLAIM_EXPECTED)
        budget->expected += claim->bytes > TD_SMALL_BYTES ? claim->bytes : 0;
    else
        count(&claim->charge, by_size(claim->purpose, claim->bytes), claim->bytes);
    budget->slots += claim->kind == TD_CLAIM_GUESSED;
    claim->caller->slots += claim->kind == TD_CLAIM_GUESSED;
}

static void end_wait(td_budget *budget, td_claim *claim, td_claim **decided)
{
    td_turns_leave(&budget->waiting[claim->purpose], &claim->turn);
    budget->waiting_count--;
    LL_PREPEND2(*decided, claim, next_decided);
}

/* Whether waiting cannot help, since nothing that is under way would make the room by ending. */
static bool is_hopeless(td_budget *budget, const td_claim *claim, bool small)
{
    if (claim->purpose == TD_FOR_WORK)
        return budget->held[TD_FOR_WORK] == 0 && (!small || budget->held[TD_FOR_SMALL_WORK] == 0);
    return !small && claim->kind == TD_CLAIM_EXACT && claim->bytes > td_budget_most_work(budget);
}

/* Callers are served in turn. When one finds no room, only small claims pass it, or it never might.
 * Work comes first, because its messages hold the memory that intake waits for. */
static bool decide_one(td_budget *budget, int64_t now, td_claim **decided)
{
    budget->contended = false;
    for (size_t i = 0; i < TD_COUNT(budget->waiting); i++) {
        for (td_turn *turn = budget->waiting[i].first; turn; turn = turn->next) {
            td_claim *claim = TD_CONTAINER_OF(turn, td_claim, turn);
            const bool small = claim->bytes <= TD_SMALL_BYTES;
            const verdict fit = judge(budget, claim);
            if (fit == FITS && (small || !budget->contended)) {
                grant(budget, claim);
            } else if (claim->deadline_ns <= now) {
                claim->state = TD_CLAIM_EXPIRED;
            } else if (fit == NO_ROOM && is_hopeless(budget, claim, small)) {
                claim->state = TD_CLAIM_NO_ROOM;
            } else {
                budget->contended |= fit == NO_ROOM;
                continue;
            }
            end_wait(budget, claim, decided);
            return true;
        }
    }
    return false;
}

/* Serves the waiting claims, unlocks, and tells those that have been decided. */
static void settle(td_budget *budget, td_claim *decided)
{
    if (budget->waiting_count > 0)
        for (const int64_t now = td_now_ns(); decide_one(budget, now, &decided);)
            ;
    pthread_mutex_unlock(&budget->lock);
    td_claim *in_order = NULL, *claim, *next;
    LL_FOREACH_SAFE2(decided, claim, next, next_decided)
    LL_PREPEND2(in_order, claim, next_decided);
    LL_FOREACH_SAFE2(in_order, claim, next, next_decided)
    claim->decided(claim);
}

static td_code refuse(const td_budget *budget, const char *when, int64_t bytes, td_error *error)
{
    return td_fail(error, TD_RESOURCE_EXHAUSTED,
                   "%s%" PRId64 " bytes are needed and %" PRId64 " are in use, %" PRId64
                   " of them by resident tensors; the memory setting allows %" PRId64,
                   when, bytes, budget->total, budget->held[TD_FOR_STORE], budget->limit);
}

static td_code resize(td_charge *charge, int64_t bytes, bool keeps_to_share, td_error *error)
{
    if (bytes == charge->bytes)
        return TD_OK;
    td_budget *budget = charge->budget;
    pthread_mutex_lock(&budget->lock);
    const td_purpose purpose = by_size(charge->purpose, bytes);
    const int64_t available = budget->limit - budget->total + charge->bytes;
    const int64_t besides =
        charge->caller && keeps_to_share
            ? charge->caller->held[purpose] - (purpose == charge->purpose ? charge->bytes : 0)
            : 0;
    const bool fits =
        bytes < charge->bytes || (bytes <= available && within_share(besides, bytes, available));
    if (fits)
        count(charge, purpose, bytes);
    settle(budget, NULL);
    return fits ? TD_OK : refuse(budget, "", bytes, error);
}

td_code td_charge_resize(td_charge *charge, int64_t bytes, td_error *error)
{
    return resize(charge, bytes, true, error);
}

td_code td_charge_insist(td_charge *charge, int64_t bytes, td_error *error)
{
    return resize(charge, bytes, false, error);
}

void td_charge_release(td_charge *charge)
{
    td_charge_resize(charge, 0, NULL);
}

td_charge td_charge_split(td_charge *charge, int64_t bytes)
{
    td_charge part = *charge;
    part.bytes = bytes;
    charge->bytes -= bytes;
    if (part.bytes > 0 && charge->bytes > 0)
        td_caller_retain(charge->caller);
    return part;
}

void td_charge_adopt(td_charge *charge, td_purpose purpose)
{
    const int64_t bytes = charge->bytes;
    td_budget *budget = charge->budget;
    pthread_mutex_lock(&budget->lock);
    count(charge, charge->purpose, 0);
    charge->caller = NULL;
    count(charge, by_size(purpose, bytes), bytes);
    settle(budget, NULL);
}

bool td_budget_claim(td_budget *budget, td_claim *claim)
{
    pthread_mutex_lock(&budget->lock);
    if ((claim->bytes <= TD_SMALL_BYTES || budget->waiting_count == 0) &&
        judge(budget, claim) == FITS) {
        grant(budget, claim);
        pthread_mutex_unlock(&budget->lock);
        return true;
    }
    claim->state = TD_CLAIM_WAITING;
    claim->deadline_ns =
        td_min(claim->deadline_ns, td_now_ns() + budget->settings->max_wait * 1000000000);
    td_turns_join(&budget->waiting[claim->purpose], &claim->turn, claim->caller);
    budget->waiting_count++;
    settle(budget, NULL);
    return false;
}

void td_budget_withdraw(td_budget *budget, td_claim *claim)
{
    if (claim->state != TD_CLAIM_WAITING)
        return;
    td_claim *decided = NULL;
    pthread_mutex_lock(&budget->lock);
    if (claim->state == TD_CLAIM_WAITING) {
        claim->state = TD_CLAIM_EXPIRED;
        end_wait(budget, claim, &decided);
    }
    settle(budget, decided);
}

td_code td_budget_outcome(td_budget *budget, const td_claim *claim, td_error *error)
{
    if (claim->state == TD_CLAIM_GRANTED)
        return TD_OK;
    if (claim->kind == TD_CLAIM_GUESSED)
        return td_fail(error, TD_RESOURCE_EXHAUSTED,
                       "max-wait has passed, and other calls still hold the memory or the %" PRId64
                       " receive-slots",
                       budget->settings->receive_slots);
    return refuse(budget, claim->state == TD_CLAIM_EXPIRED ? "max-wait has passed: " : "",
                  claim->bytes, error);
}

void td_budget_end_guess(td_budget *budget, td_claim *claim)
{
    const bool has_slot = claim->kind == TD_CLAIM_GUESSED;
    const bool is_expected = claim->kind == TD_CLAIM_EXPECTED && claim->bytes > TD_SMALL_BYTES;
    if (claim->state != TD_CLAIM_GRANTED || !(has_slot || is_expected))
        return;
    pthread_mutex_lock(&budget->lock);
    budget->slots -= has_slot;
    claim->caller->slots -= has_slot;
    budget->expected -= is_expected ? claim->bytes : 0;
    claim->kind = TD_CLAIM_EXACT;
    settle(budget, NULL);
}

int64_t td_budget_in_use(td_budget *budget)
{
    int64_t held[TD_PURPOSES];
    return td_budget_itemise(budget, held);
}

int64_t td_budget_itemise(td_budget *budget, int64_t held[TD_PURPOSES])
{
    pthread_mutex_lock(&budget->lock);
    for (int i = 0; i < TD_PURPOSES; i++)
        held[i] = budget->held[i];
    const int64_t total = budget->total;
    pthread_mutex_unlock(&budget->lock);
    return total;
}

int64_t td_budget_most_work(td_budget *budget)
{
    return budget->large_limit - budget->held[TD_FOR_STORE];
}

int64_t td_budget_room_for_spares(td_budget *budget)
{
    return budget->limit - budget->total -
           td_max(budget->intake_limit - budget->held[TD_FOR_INTAKE], 0);
}

bool td_budget_has_waiters(td_budget *budget)
{
    return budget->waiting_count > 0;
}

bool td_budget_expire(td_budget *budget)
{
    pthread_mutex_lock(&budget->lock);
    const bool contended = budget->contended && budget->waiting_count > 0;
    settle(budget, NULL);
    return contended;
}

bool td_budget_was_busy(td_budget *budget)
{
    pthread_mutex_lock(&budget->lock);
    const bool busy = budget->busy;
    budget->busy = budget->alarm_is_set = false;
    pthread_mutex_unlock(&budget->lock);
    return busy;
}
