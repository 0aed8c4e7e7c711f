#include "daemon/scheduler/lanes.h"

#include <inttypes.h>
#include <utlist.h>

#include "core/error.h"
#include "daemon/scheduler/request.h"

static td_request *request_of(td_turn *turn)
{
    return TD_CONTAINER_OF(turn, td_request, turn);
}

static td_code refuse_as_full(const td_lanes *lanes, td_error *error)
{
    return td_fail(error, TD_RESOURCE_EXHAUSTED,
                   "%" PRId64 " requests are waiting, which is all that max-queue allows",
                   lanes->settings->max_queue);
}

/* Call with the lock held, as for `displace` and `join`. */
static void leave(td_request *request)
{
    td_lane *lane = request->waiting_in;
    td_turns_leave(&lane->waiting, &request->turn);
    request->waiting_in = NULL;
    request->queue_ns += td_now_ns() - request->waiting_since_ns;
    request->caller->queued--;
    lane->waiting_count--;
    lane->all->waiting_count--;
}

/* A full queue makes room at the cost of the caller that has the most in it. */
static td_request *displace(td_lanes *lanes, const td_caller *newcomer)
{
    td_request *newest = NULL;
    int64_t most = newcomer->queued + 1;
    for (const td_lane *lane = lanes->used; lane; lane = lane->next) {
        for (td_turn *turn = lane->waiting.first; turn; turn = turn->next) {
            if (turn->caller->queued > most) {
                most = turn->caller->queued;
                newest = request_of(turn->ahead);
            }
        }
    }
    if (newest)
        leave(newest);
    return newest;
}

static void *serve_lane(void *argument)
{
    td_lane *lane = argument;
    td_lanes *lanes = lane->all;
    pthread_mutex_lock(&lanes->lock);
    while (!lanes->stopping) {
        if (lane->waiting.first) {
            td_request *request = request_of(lane->waiting.first);
            leave(request);
            pthread_mutex_unlock(&lanes->lock);
            lanes->serve(lane, request);
            pthread_mutex_lock(&lanes->lock);
        } else {
            lane->idle_count++;
            pthread_cond_wait(&lane->work_arrived, &lanes->lock);
            lane->idle_count--;
        }
    }
    pthread_mutex_unlock(&lanes->lock);
    return NULL;
}

static td_code staff(td_lanes *lanes, td_lane *lane, int most_threads, td_error *error)
{
    if (!lane->all) {
        pthread_t *threads = calloc((size_t)most_threads, sizeof *threads);
        if (!threads)
            return td_out_of_memory(error);
        *lane = (td_lane){lanes, .work_arrived = PTHREAD_COND_INITIALIZER, threads};
        LL_PREPEND(lanes->used, lane);
    }
    if (lane->idle_count <= lane->waiting_count && lane->thread_count < most_threads &&
        pthread_create(&lane->threads[lane->thread_count], NULL, serve_lane, lane) == 0)
        pthread_setname_np(lane->threads[lane->thread_count++], "td-lane");
    if (lane->thread_count == 0)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot start a thread");
    return TD_OK;
}

static td_code join(td_lanes *lanes, td_lane *lane, int most_threads, td_request *request,
                    td_request **displaced, td_error *error)
{
    TD_TRY(td_request_check_wanted(request, error));
    const bool is_new = request->waiting_since_ns == 0 && request->next_step == 0;
    if (is_new && lanes->waiting_count >= lanes->settings->max_queue) {
        *displaced = displace(lanes, request->caller);
        if (!*displaced)
            return refuse_as_full(lanes, error);
    }
    TD_TRY(staff(lanes, lane, most_threads, error));
    td_turns_join(&lane->waiting, &request->turn, request->caller);
    request->waiting_in = lane;
    request->waiting_since_ns = td_now_ns();
    request->caller->queued++;
    lane->waiting_count++;
    lanes->waiting_count++;
    return TD_OK;
}

void td_lanes_join(td_lanes *lanes, td_lane *lane, int most_threads, td_request *request)
{
    td_error error;
    td_request *displaced = NULL;
    pthread_mutex_lock(&lanes->lock);
    const td_code code = join(lanes, lane, most_threads, request, &displaced, &error);
    pthread_mutex_unlock(&lanes->lock);
    if (code == TD_OK)
        pthread_cond_signal(&lane->work_arrived);
    else
        td_request_fail(request, code, &error);
    if (displaced)
        td_request_fail(displaced, refuse_as_full(lanes, &error), &error);
}

td_request *td_lane_take(td_lane *lane, bool (*is_wanted)(const td_request *request, void *context),
                         void *context)
{
    pthread_mutex_lock(&lane->all->lock);
    td_turn *first = lane->waiting.first;
    td_request *request = first && is_wanted(request_of(first), context) ? request_of(first) : NULL;
    if (request)
        leave(request);
    pthread_mutex_unlock(&lane->all->lock);
    return request;
}

bool td_lane_is_clear(td_lanes *lanes, const td_lane *lane)
{
    pthread_mutex_lock(&lanes->lock);
    const bool is_clear = !lane->waiting.first;
    pthread_mutex_unlock(&lanes->lock);
    return is_clear;
}

int64_t td_lanes_waiting(td_lanes *lanes)
{
    pthread_mutex_lock(&lanes->lock);
    const int64_t count = lanes->waiting_count;
    pthread_mutex_unlock(&lanes->lock);
    return count;
}

void td_lanes_cancel(td_lanes *lanes, td_request *request)
{
    pthread_mutex_lock(&lanes->lock);
    __atomic_store_n(&request->cancelled, 1, __ATOMIC_RELAXED);
    const bool was_waiting = request->waiting_in != NULL;
    if (was_waiting)
        leave(request);
    pthread_mutex_unlock(&lanes->lock);

    td_error error;
    if (was_waiting)
        td_request_fail(request, td_request_check_wanted(request, &error), &error);
}

void td_lanes_stop(td_lanes *lanes)
{
    pthread_mutex_lock(&lanes->lock);
    lanes->stopping = true;
    pthread_mutex_unlock(&lanes->lock);
    for (td_lane *lane = lanes->used; lane; lane = lane->next) {
        pthread_cond_broadcast(&lane->work_arrived);
        for (int i = 0; i < lane->thread_count; i++)
            pthread_join(lane->threads[i], NULL);
        free(lane->threads);
    }
}
