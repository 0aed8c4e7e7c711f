#include "daemon/backends/channel.h"

#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

#include "core/error.h"
#include "core/memfd.h"
#include "daemon/backends/loans.h"

/* Waking a processor costs more than a small op, so a caller waits awake for this long. */
enum { LINGER_NS = 50000 };

/* Gives the descriptor, or -1 with errno. */
static int make_shared(size_t bytes, void **data)
{
    const int fd = td_sealed_memfd(bytes);
    *data = fd < 0 ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (*data != MAP_FAILED)
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

static void close_channel(td_channel *channel)
{
    if (channel->socket >= 0)
        close(channel->socket);
    if (channel->desk)
        munmap(channel->desk, sizeof *channel->desk);
    free(channel);
}

static td_code connect_channel(td_channel *channel, td_error *error)
{
    void *desk;
    int pair[2];
    const int fd = make_shared(sizeof(td_desk), &desk);
    channel->desk = fd >= 0 ? desk : NULL;
    const bool paired = fd >= 0 && td_ticking_socket_pair(pair);
    const bool sent = paired && td_send_message(pair[0], "", 1, fd, MSG_DONTWAIT) &&
                      td_send_message(channel->child->control, "", 1, pair[1], MSG_DONTWAIT);
    const int cause = errno;
    if (fd >= 0)
        close(fd);
    if (paired) {
        channel->socket = pair[0];
        close(pair[1]);
    }
    if (sent)
        return TD_OK;
    if (cause == EPIPE || cause == ECONNRESET)
        return td_child_kill(channel->child, NULL, error);
    return td_fail(error, TD_UNAVAILABLE, "cannot reach its process: %s", strerror(cause));
}

static td_code open_channel(td_child *child, td_channel **opened, td_error *error)
{
    td_channel *channel = malloc(sizeof *channel);
    if (!channel)
        return td_out_of_memory(error);
    channel->child = child;
    channel->socket = -1;
    channel->is_prompt = false;
    const td_code code = connect_channel(channel, error);
    if (code == TD_OK)
        *opened = channel;
    else
        close_channel(channel);
    return code;
}

static void leave_child(td_child *child, td_channel *channel)
{
    pthread_mutex_lock(&child->lock);
    if (channel)
        LL_PREPEND(child->idle_channels, channel);
    child->backend.was_needed = true;
    if (--child->callers == 0 && child->pid == 0)
        pthread_cond_broadcast(&child->changed);
    pthread_mutex_unlock(&child->lock);
}

td_code td_channel_enter(td_child *child, unsigned life, const td_wait *wait, td_channel **entered,
                         td_error *error)
{
    pthread_mutex_lock(&child->lock);
    const bool lives = life != 0 && life == child->backend.life;
    const pid_t pid = child->pid;
    td_channel *channel = lives ? child->idle_channels : NULL;
    if (channel)
        child->idle_channels = channel->next;
    child->callers += lives;
    pthread_mutex_unlock(&child->lock);
    if (!lives)
        return td_fail(error, TD_UNAVAILABLE, "its process has ended");

    const td_code code = channel ? TD_OK : open_channel(child, &channel, error);
    if (code != TD_OK) {
        leave_child(child, NULL);
        return code;
    }
    channel->life = life;
    channel->wait = wait;
    channel->watch = (td_watch){child->settings, pid};
    channel->desk_used = 0;
    channel->return_count = channel->overflow_count = 0;
    __atomic_store_n(&channel->desk->cancel, 0, __ATOMIC_RELAXED);
    *entered = channel;
    return TD_OK;
}

void td_channel_leave(td_channel **left)
{
    td_channel *channel = *left;
    if (!channel)
        return;
    for (int i = 0; i < channel->overflow_count; i++) {
        const struct td_overflow *overflow = &channel->overflows[i];
        td_unshare(overflow->fd);
        munmap(overflow->data, overflow->bytes);
        close(overflow->fd);
    }
    leave_child(channel->child, channel);
}

void td_channels_close(td_child *child)
{
    while (child->idle_channels) {
        td_channel *channel = child->idle_channels;
        child->idle_channels = channel->next;
        close_channel(channel);
    }
}

td_code td_channel_send(td_channel *channel, const td_order *order, int fd, td_error *error)
{
    if (!td_send_message(channel->socket, order, sizeof *order, fd, MSG_DONTWAIT))
        return td_child_kill(channel->child,
                             errno == EPIPE || errno == ECONNRESET ? NULL : strerror(errno), error);
    channel->sent_ns = td_now_ns();
    return TD_OK;
}

static bool has_answer(const td_channel *channel, int within_ms)
{
    return poll(&(struct pollfd){channel->socket, POLLIN}, 1, within_ms) > 0;
}

bool td_channel_answers_soon(td_channel *channel)
{
    return has_answer(channel, TD_TICK_NS / 1000000);
}

td_code td_channel_receive(td_channel *channel, const td_order *order, td_answer *answer,
                           td_error *error)
{
    td_child *child = channel->child;
    TD_TRY(td_child_receive(child, channel->socket, answer, sizeof *answer, &channel->watch,
                            channel->wait, channel->desk, error));
    channel->is_prompt =
        td_now_ns() - channel->sent_ns < 2 * LINGER_NS; /* with the time to wake up */

    const td_code code = answer->error.code;
    const bool is_running = order->kind == TD_ORDER_RUN || order->kind == TD_ORDER_PLACED ||
                            order->kind == TD_ORDER_DENIED;
    if ((unsigned)code > TD_UNAUTHENTICATED ||
        (answer->wanted_output != -1 && (!is_running || code != TD_OK)))
        return td_child_kill(child, "its process sent nonsense, and has been killed", error);
    if (code == TD_OK)
        return TD_OK;
    if (code == TD_CANCELLED)
        TD_TRY(td_wait_check(channel->wait, error));
    td_clean_text(answer->error.message, sizeof answer->error.message);
    return td_fail(error, code, "%s",
                   *answer->error.message ? answer->error.message : "the plugin gave no reason");
}

td_code td_channel_call(td_channel *channel, const td_order *order, int fd, td_answer *answer,
                        td_error *error)
{
    TD_TRY(td_channel_send(channel, order, fd, error));
    while (channel->is_prompt && td_now_ns() - channel->sent_ns < LINGER_NS &&
           !has_answer(channel, 0))
        sched_yield();
    return td_channel_receive(channel, order, answer, error);
}

static td_code lend(td_channel *channel, int fd, size_t bytes, bool writable, td_spot *spot,
                    td_error *error)
{
    td_loans *loans = channel->child->loans;
    const td_loan loan = td_loan_of(loans, fd, writable);
    if (loan.id == 0)
        return td_out_of_memory(error);
    spot->mapping = loan.id;
    if (loan.is_mapped)
        return TD_OK;
    const td_order order = {TD_ORDER_MAP, .writable = writable, .spot = *spot, .bytes = bytes};
    TD_TRY(td_channel_call(channel, &order, fd, &(td_answer){0}, error));
    td_loan_confirm(loans, fd, writable);
    return TD_OK;
}

td_spot td_channel_put(td_channel *channel, const void *data, size_t bytes)
{
    const td_spot spot = {.offset = channel->desk_used};
    if (data)
        memcpy(channel->desk->bytes + spot.offset, data, bytes);
    channel->desk_used += (size_t)td_round_up((int64_t)bytes, 64);
    return spot;
}

/* Finds shared memory for a copy. */
static td_code stand_in(td_channel *channel, size_t bytes, bool writable, td_spot *spot,
                        char **copy, td_error *error)
{
    if (bytes <= TD_DESK_BYTES - channel->desk_used) {
        *spot = td_channel_put(channel, NULL, bytes);
        *copy = channel->desk->bytes + spot->offset;
        return TD_OK;
    }
    void *data;
    const int fd = make_shared(bytes, &data);
    if (fd < 0)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot share %zu bytes: %s", bytes,
                       strerror(errno));
    *copy = data;
    channel->overflows[channel->overflow_count++] = (struct td_overflow){fd, data, bytes};
    return lend(channel, fd, bytes, writable, spot, error);
}

td_code td_channel_share(td_channel *channel, td_place place, size_t bytes, bool writable,
                         td_spot *spot, td_error *error)
{
    *spot = (td_spot){0};
    if (place.on_device) {
        const td_device_memory *memory = place.on_device;
        *spot = (td_spot){.on_device = true, memory->handle.pointer};
        if (memory->backend != &channel->child->backend || memory->handle.life != channel->life)
            return td_fail(error, TD_UNAVAILABLE, "a tensor on the device went with its process");
        return TD_OK;
    }
    if (bytes == 0)
        return TD_OK;
    if (place.mapping) {
        spot->offset = (uint64_t)(place.data - place.mapping);
        return lend(channel, place.fd, place.mapped_bytes, writable, spot, error);
    }
    char *copy;
    TD_TRY(stand_in(channel, bytes, writable, spot, &copy, error));
    if (writable)
        channel->returns[channel->return_count++] = (td_return){place.data, copy, bytes};
    else
        memcpy(copy, place.data, bytes);
    return TD_OK;
}

void td_channel_collect(const td_channel *channel)
{
    for (int i = 0; i < channel->return_count; i++)
        memcpy(channel->returns[i].to, channel->returns[i].from, channel->returns[i].bytes);
}

/* The child can still change the desk, so each value is read from it once. */
td_code td_channel_fetch(const td_channel *channel, int first, const td_run *shapes, int output,
                         td_launch *launch, td_error *error)
{
    const volatile td_desk *desk = channel->desk;
    const int operand = first + shapes->input_count + output;
    const bool is_known = td_shape_is_known(&shapes->output_specs[output].shape);
    const td_spec spec = is_known ? shapes->output_specs[output] : desk->specs[operand];
    const uint64_t offset = desk->spots[operand].offset;
    if (td_spec_check(&spec, "output", NULL) != TD_OK || offset > TD_DESK_BYTES ||
        td_spec_bytes(&spec) > TD_DESK_BYTES - offset)
        return td_fail(error, TD_INTERNAL, "the plugin did not give output %d", output);
    td_place where = launch->outputs[output];
    if (!is_known)
        TD_TRY(td_launch_place(launch, shapes, output, &spec, &where, error));
    if (td_spec_bytes(&spec) > 0)
        memcpy(where.data, channel->desk->bytes + offset, td_spec_bytes(&spec));
    return TD_OK;
}

typedef struct chore {
    td_errand errand;
    td_child *child;
    unsigned life;
    td_order order;
} chore;

static void do_chore(td_errand *errand)
{
    TD_AUTO_FREE chore *c = TD_CONTAINER_OF(errand, chore, errand);
    TD_CLEANUP(td_channel_leave) td_channel *channel = NULL;
    if (td_channel_enter(c->child, c->life, NULL, &channel, NULL) == TD_OK)
        td_channel_call(channel, &c->order, -1, &(td_answer){0}, NULL);
}

/* Without the memory or a thread for it, the child keeps something until it ends. */
void td_order_soon(td_child *child, unsigned life, td_order order)
{
    chore *c = life != 0 ? malloc(sizeof *c) : NULL;
    if (!c)
        return;
    *c = (chore){{do_chore}, child, life, order};
    if (!td_errands_post(&child->backend.chores, &c->errand))
        free(c);
}
