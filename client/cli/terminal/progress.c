#include "client/cli/terminal/progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/util.h"

enum { WIDTH = 30, SWEEP = 5, QUIET_NS = 500000000, TICK_NS = 100000000, SECOND_NS = 1000000000 };

static struct {
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t stopped;
    pthread_t thread;
    bool is_running, is_hidden;
    atomic_bool is_drawn;
    const char *unit;
    uint64_t done, total;
} bar = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void draw(int64_t elapsed_ns)
{
    const int64_t seconds = elapsed_ns / SECOND_NS,
                  turn = elapsed_ns / TICK_NS % (2 * (WIDTH - SWEEP));
    const int64_t begin = bar.total ? 0 : td_min(turn, 2 * (WIDTH - SWEEP) - turn);
    const int64_t end = bar.total ? (int64_t)(WIDTH * bar.done / bar.total) : begin + SWEEP;
    char cells[WIDTH + 1] = "", total[24] = "", counts[96] = "";
    for (int i = 0; i < WIDTH; i++)
        cells[i] = i >= begin && i < end ? '=' : ' ';
    if (bar.total)
        snprintf(total, sizeof total, "/%" PRIu64, bar.total);
    if (bar.unit)
        snprintf(counts, sizeof counts, "  %" PRIu64 "%s %s, %.1f/s", bar.done, total, bar.unit,
                 (double)bar.done * SECOND_NS / (double)elapsed_ns);
    bar.is_drawn = true;
    /* Wrapping is off meanwhile, since \r returns only to the start of the last line. */
    fprintf(stderr, "\r\033[?7l[%s] %" PRId64 ":%02" PRId64 "%s\033[K\033[?7h", cells, seconds / 60,
            seconds % 60, counts);
}

static void *keep_drawing(void *unused)
{
    const int64_t start = td_now_ns();
    pthread_mutex_lock(&bar.lock);
    for (int64_t next = start + QUIET_NS; bar.is_running; next = td_now_ns() + TICK_NS) {
        const struct timespec until = {next / SECOND_NS, next % SECOND_NS};
        if (pthread_cond_clockwait(&bar.stopped, &bar.lock, CLOCK_MONOTONIC, &until) != 0 &&
            !bar.is_hidden)
            draw(td_now_ns() - start);
    }
    pthread_mutex_unlock(&bar.lock);
    return unused;
}

void progress_start(void)
{
    const char *terminal = getenv("TERM");
    /* A job in the background would draw over the prompt. */
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0) ||
        (foreground > 0 && foreground != getpgrp()))
        return;
    pthread_mutex_lock(&bar.lock);
    bar.is_running = pthread_create(&bar.thread, NULL, keep_drawing, NULL) == 0;
    pthread_mutex_unlock(&bar.lock);
}

void progress_count(const char *unit, uint64_t done, uint64_t total)
{
    pthread_mutex_lock(&bar.lock);
    bar.unit = unit;
    bar.done = done;
    bar.total = total;
    bar.is_hidden = false;
    pthread_mutex_unlock(&bar.lock);
}

void progress_erase(void)
{
    static const char erase[] = "\r\033[K";
    if (atomic_exchange(&bar.is_drawn, false))
        (void)!write(STDERR_FILENO, erase, sizeof erase - 1);
}

void progress_hide(void)
{
    pthread_mutex_lock(&bar.lock);
    bar.is_hidden = true;
    progress_erase();
    pthread_mutex_unlock(&bar.lock);
}

void progress_stop(void)
{
    progress_hide();
    if (!bar.is_running)
        return;
    pthread_mutex_lock(&bar.lock);
    bar.is_running = false;
    pthread_cond_signal(&bar.stopped);
    pthread_mutex_unlock(&bar.lock);
    pthread_join(bar.thread, NULL);
}
