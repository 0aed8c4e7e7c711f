#include "daemon/models/loader.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <utlist.h>

#include "core/error.h"
#include "daemon/models/shelf.h"
#include "host/log.h"

/* The folder is read once it has been quiet for a moment, so that a copy can end first, but a file
 * that is always being written must not hold up the others. */
static const int64_t quiet_ns = 200000000, longest_wait_ns = 10000000000;

struct td_loader {
    td_shelf shelf;
    int bell; /* an eventfd */
    atomic_bool must_refresh;
    pthread_t thread;
    bool has_thread;
    int64_t first_change_ns, last_change_ns; /* since the folder was read; 0 if none */

    pthread_mutex_t lock;
    td_model_order *orders;
};

static void ring(void *loader)
{
    eventfd_write(((td_loader *)loader)->bell, 1);
}

static int64_t refresh_due_ns(const td_loader *loader)
{
    return td_min(loader->last_change_ns + quiet_ns, loader->first_change_ns + longest_wait_ns);
}

static void wait_for_work(td_loader *loader)
{
    struct pollfd sources[] = {{loader->bell, POLLIN}, {loader->shelf.inotify, POLLIN}};
    const int64_t ms = td_max(td_ceil_div(refresh_due_ns(loader) - td_now_ns(), 1000000), 0);
    poll(sources, TD_COUNT(sources), loader->first_change_ns ? (int)ms : -1);

    char events[4096];
    if (read(loader->shelf.inotify, events, sizeof events) > 0) {
        loader->last_change_ns = td_now_ns();
        if (loader->first_change_ns == 0)
            loader->first_change_ns = loader->last_change_ns;
    }
    eventfd_read(loader->bell, &(eventfd_t){0});
}

static td_model_order *take_order(td_loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    td_model_order *order = loader->orders;
    if (order)
        DL_DELETE(loader->orders, order);
    pthread_mutex_unlock(&loader->lock);
    return order;
}

static void *serve(void *argument)
{
    td_loader *loader = argument;
    td_shelf *shelf = &loader->shelf;
    td_error error;
    while (!shelf->is_closing) {
        wait_for_work(loader);
        td_catalog_free_retired(shelf->engine->catalog);
        if (atomic_exchange(&loader->must_refresh, false) ||
            (loader->first_change_ns && td_now_ns() >= refresh_due_ns(loader))) {
            loader->first_change_ns = 0;
            if (td_shelf_refresh(shelf, &error) != TD_OK)
                td_log(TD_LOG_WARNING, "%s", error.message);
        }
        for (td_model_order *order; (order = take_order(loader));) {
            const td_code code = (order->kind == TD_MODEL_LOAD ? td_shelf_load : td_shelf_unload)(
                shelf, order->name, &error);
            td_catalog_free_retired(shelf->engine->catalog);
            order->done(order, code == TD_OK ? NULL : &error);
        }
    }
    return NULL;
}

td_code td_loader_start(td_engine *engine, td_loader **started, td_error *error)
{
    td_loader *loader = *started = malloc(sizeof *loader);
    if (!loader)
        return td_out_of_memory(error);
    *loader = (td_loader){{engine, -1}, -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    engine->catalog = td_catalog_create(ring, loader);
    if (!engine->catalog)
        return td_out_of_memory(error);
    if (!engine->settings->models)
        return TD_OK;

    loader->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loader->bell < 0)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "eventfd: %s", strerror(errno));
    loader->shelf.inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (loader->shelf.inotify < 0)
        td_log(TD_LOG_WARNING, "inotify: %s; changes to models need a SIGHUP", strerror(errno));
    TD_TRY(td_shelf_refresh(&loader->shelf, error));
    loader->has_thread = pthread_create(&loader->thread, NULL, serve, loader) == 0;
    if (!loader->has_thread)
        return td_fail(error, TD_RESOURCE_EXHAUSTED, "cannot start the loader's thread");
    pthread_setname_np(loader->thread, "td-loader");
    return TD_OK;
}

void td_loader_stop(td_loader *loader)
{
    if (!loader)
        return;
    loader->shelf.is_closing = true;
    ring(loader);
    if (loader->has_thread)
        pthread_join(loader->thread, NULL);
    td_catalog_destroy(loader->shelf.engine->catalog);
    loader->shelf.engine->catalog = NULL;
    td_shelf_clear(&loader->shelf);
    close(loader->shelf.inotify);
    close(loader->bell);
    free(loader);
}

void td_loader_refresh(td_loader *loader)
{
    loader->must_refresh = true;
    ring(loader);
}

void td_loader_order(td_loader *loader, td_model_order *order)
{
    pthread_mutex_lock(&loader->lock);
    DL_APPEND(loader->orders, order);
    pthread_mutex_unlock(&loader->lock);
    ring(loader);
}
