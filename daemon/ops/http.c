#include "daemon/ops/http.h"

#include <dlfcn.h>
#include <microhttpd.h>

#include "daemon/ops/prometheus.h"
#include "host/log.h"

enum { MOST_CONNECTIONS = 256, MOST_FROM_ONE_HOST = 32, IDLE_SECONDS = 10 };

/* The library brings GnuTLS and its megabytes, so only a daemon with an HTTP port loads it. */
#define LIBRARY "libmicrohttpd.so.12"
#define FUNCTIONS(X) \
    X(start_daemon)  \
    X(stop_daemon)   \
    X(create_response_from_buffer) X(add_response_header) X(queue_response) X(destroy_response)

static struct {
#define DECLARE(name) __typeof__(MHD_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(DECLARE)
} mhd;

static bool load_library(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
#define FIND(name) &&(mhd.name = (__typeof__(mhd.name))dlsym(library, "MHD_" #name))
    return library FUNCTIONS(FIND);
}

/* The library's thread's. At its own limit it would leave connections waiting, probes among them.
 */
static struct {
    int open;
    bool refusing; /* so that a flood is logged once */
} connections;

static void count_connection(void *unused, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode event)
{
    (void)unused, (void)connection, (void)state;
    connections.open += event == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
}

static enum MHD_Result admit(void *unused, const struct sockaddr *peer, socklen_t length)
{
    (void)unused, (void)peer, (void)length;
    const bool is_full = connections.open >= MOST_CONNECTIONS;
    if (is_full && !connections.refusing)
        td_log_event(TD_LOG_WARNING, "connection-refused", "HTTP",
                     "refusing connections: the HTTP port has %d, which is all that it takes",
                     MOST_CONNECTIONS);
    connections.refusing = is_full;
    return is_full ? MHD_NO : MHD_YES;
}

static unsigned print_health(const td_vitals *vitals, FILE *out)
{
    const char *problem = vitals->is_draining ? "draining" : td_watchdog_problem(vitals->watchdog);
    fprintf(out, "%s\n", problem ? problem : "ok");
    return problem ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static unsigned print_metrics(const td_vitals *vitals, FILE *out)
{
    TD_CLEANUP(td_arena_clear) td_arena arena = {0};
    pb_status_response status;
    if (!td_vitals_report(vitals, &arena, &status))
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    td_print_prometheus(&status, out);
    return MHD_HTTP_OK;
}

static unsigned print_page(const td_vitals *vitals, const char *method, const char *path, FILE *out)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    if (strcmp(path, "/healthz") == 0)
        return print_health(vitals, out);
    if (strcmp(path, "/metrics") == 0)
        return print_metrics(vitals, out);
    fputs("this port has only /healthz and /metrics\n", out);
    return MHD_HTTP_NOT_FOUND;
}

/* NOLINTBEGIN(readability-non-const-parameter): the signature is the library's */
static enum MHD_Result answer(void *vitals, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_bytes, void **state)
/* NOLINTEND(readability-non-const-parameter) */
{
    (void)version, (void)upload, (void)upload_bytes, (void)state;
    TD_AUTO_FREE char *body = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&body, &length);
    if (!out)
        return MHD_NO;
    const unsigned code = print_page(vitals, method, path, out);
    struct MHD_Response *response =
        fclose(out) == 0 ? mhd.create_response_from_buffer(length, body, MHD_RESPMEM_MUST_COPY)
                         : NULL;
    if (!response)
        return MHD_NO;
    mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    mhd.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    const enum MHD_Result queued = mhd.queue_response(connection, code, response);
    mhd.destroy_response(response);
    return queued;
}

td_code td_http_start(const char *address, const td_vitals *vitals, td_http **http, td_error *error)
{
    if (!load_library())
        return td_fail(error, TD_UNAVAILABLE, "http needs libmicrohttpd: %s", dlerror());
    td_socket socket;
    TD_TRY(td_socket_listen(&socket, address, error));
    *http = mhd.start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC, 0, admit, NULL, answer,
                             (void *)vitals, MHD_OPTION_LISTEN_SOCKET, socket.fd,
                             MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS + 1,
                             MHD_OPTION_NOTIFY_CONNECTION, count_connection, NULL,
                             MHD_OPTION_PER_IP_CONNECTION_LIMIT, (unsigned)MOST_FROM_ONE_HOST,
                             MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!*http)
        return td_fail(error, TD_UNAVAILABLE, "cannot serve HTTP on %s", socket.address);
    td_log_event(TD_LOG_INFO, "listening", socket.address,
                 "serving /healthz and /metrics on http://%s", socket.address);
    return TD_OK;
}

void td_http_stop(td_http *http)
{
    if (http)
        mhd.stop_daemon(http);
}
