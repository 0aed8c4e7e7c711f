#include "daemon/rpc/listener.h"

#include <poll.h>
#include <systemd/sd-daemon.h>

#include "core/error.h"
#include "daemon/rpc/socket_hook.h"
#include "host/log.h"
#include "proto/address.h"

static td_code check_exposure(const td_settings *settings, const struct sockaddr_storage *address,
                              bool is_tls, td_error *error)
{
    if (address->ss_family == AF_UNIX || td_is_loopback(address))
        return TD_OK;
    if (is_tls && !settings->tokens && !settings->tls_client_ca)
        return td_invalid(
            error,
            "it is not a loopback address, and anyone could call; set tokens to a file of NAME = "
            "TOKEN lines, or tls-client-ca to the authority of your clients' certificates");
    if (is_tls || settings->allow_plaintext)
        return TD_OK;
    if (settings->tls_cert)
        return td_invalid(error, "it is not a loopback address, and a socket that systemd passes "
                                 "cannot speak TLS; move the address to the listen setting");
    return td_invalid(
        error,
        "it is not a loopback address, and calls would be neither encrypted nor authenticated; set "
        "tls-cert and tls-key, and tokens or tls-client-ca (docs/operating.md has the commands), "
        "or set allow-plaintext if a mesh or a proxy guards the port");
}

td_code td_check_addresses(const td_settings *settings, td_error *error)
{
    struct sockaddr_storage resolved;
    for (size_t i = 0; i < settings->listen.count; i++) {
        const char *address = settings->listen.at[i];
        if (td_socket_resolve(address, &resolved, error) != TD_OK ||
            check_exposure(settings, &resolved, settings->tls_cert, error) != TD_OK) {
            td_error_prefix(error, "cannot listen on %s", td_quote(address).text);
            return TD_INVALID_ARGUMENT;
        }
    }
    if (settings->http && (td_unix_path(settings->http) ||
                           td_socket_resolve(settings->http, &resolved, NULL) != TD_OK))
        return td_invalid(error, "http is %s; it must be HOST:PORT, such as 127.0.0.1:8002",
                          td_quote(settings->http).text);
    return TD_OK;
}

static td_code inherit(td_listeners *listeners, const td_settings *settings, int fd,
                       td_error *error)
{
    td_socket *socket = &listeners->at[listeners->count++].socket;
    struct sockaddr_storage bound;
    if (td_socket_inherit(socket, fd, &bound, error) == TD_OK &&
        check_exposure(settings, &bound, false, error) == TD_OK)
        return TD_OK;
    td_error_prefix(error, "cannot take systemd's socket %s",
                    *socket->address ? socket->address : "(unnamed)");
    return TD_INVALID_ARGUMENT;
}

static td_code bind_address(td_listeners *listeners, const td_settings *settings, size_t passed,
                            const char *address, td_error *error)
{
    const bool is_tls = settings->tls_cert && !td_unix_path(address);
    for (size_t i = 0; i < passed && !is_tls; i++)
        if (strcmp(listeners->at[i].socket.address, address) == 0)
            return TD_OK;
    td_listener *added = &listeners->at[listeners->count++];
    added->is_tls = is_tls;
    return td_socket_listen(&added->socket, address, error);
}

td_code td_listeners_open(td_listeners *listeners, const td_settings *settings, td_error *error)
{
    const size_t passed = (size_t)td_max(sd_listen_fds(true), 0);
    listeners->at = calloc(passed + settings->listen.count + 1, sizeof *listeners->at);
    if (!listeners->at)
        return td_out_of_memory(error);
    for (size_t i = 0; i < passed; i++)
        TD_TRY(inherit(listeners, settings, SD_LISTEN_FDS_START + (int)i, error));
    for (size_t i = 0; i < settings->listen.count; i++)
        TD_TRY(bind_address(listeners, settings, passed, settings->listen.at[i], error));
    if (listeners->count > 0)
        return TD_OK;

    const char *runtime = getenv("XDG_RUNTIME_DIR");
    char own[PATH_MAX];
    snprintf(own, sizeof own, TD_UNIX_PREFIX "%s/" TD_USER_SOCKET_NAME, runtime ? runtime : "");
    return bind_address(listeners, settings, 0,
                        runtime && *runtime ? own : TD_UNIX_PREFIX TD_SYSTEM_SOCKET, error);
}

static td_code adopt_calls(void *server, int fd, td_error *error)
{
    return td_server_adopt(server, fd, error);
}

static td_code adopt_descriptors(void *descriptors, int fd, td_error *error)
{
    return td_descriptors_adopt(descriptors, fd, error);
}

static td_code accept_with(td_acceptor *acceptor, td_acceptor model, uv_loop_t *loop,
                           td_error *error)
{
    if (model.fd < 0)
        return TD_OK;
    *acceptor = model;
    return td_acceptor_start(acceptor, loop, error);
}

/* The socket has held the port so far, and would have failed with the clearer message. */
static td_code give_to_grpc(td_listener *listener, td_server *server, td_access *access,
                            td_error *error)
{
    td_socket_close(&listener->socket);
    listener->handshakes.access = access;
    TD_TRY(td_server_add_tls_port(server, listener->socket.address, &listener->handshakes, error));
    listener->grpc_fd = td_socket_hook_listener();
    return TD_OK;
}

td_code td_listeners_serve(td_listeners *listeners, td_server *server, td_access *access,
                           td_descriptors *descriptors, td_error *error)
{
    td_listener *const end = listeners->at + listeners->count;
    bool speaks_tls = false;
    for (td_listener *each = listeners->at; each < end; each++) {
        if (each->is_tls)
            TD_TRY(give_to_grpc(each, server, access, error));
        speaks_tls |= each->is_tls;
    }
    if (!speaks_tls && td_access_certificate_expiry(access) != 0)
        td_log(TD_LOG_WARNING, "tls-cert has no effect, since listen has no HOST:PORT");
    TD_TRY(td_server_start(server, error));
    for (td_listener *each = listeners->at; each < end; each++) {
        const td_socket *socket = &each->socket;
        TD_TRY(accept_with(&each->for_calls,
                           (td_acceptor){socket->address, socket->fd, adopt_calls, server},
                           descriptors->loop, error));
        TD_TRY(accept_with(
            &each->for_descriptors,
            (td_acceptor){socket->address, socket->descriptor_fd, adopt_descriptors, descriptors},
            descriptors->loop, error));
        if (each->is_tls || socket->fd >= 0)
            td_log_event(TD_LOG_INFO, "listening", socket->address, "listening on %s%s",
                         socket->address, each->is_tls ? " with TLS" : "");
    }
    return TD_OK;
}

const char *td_listeners_inspect(td_listeners *listeners)
{
    const char *stuck = NULL;
    for (td_listener *each = listeners->at; each < listeners->at + listeners->count; each++) {
        struct pollfd queues[] = {{each->is_tls ? each->grpc_fd : each->socket.fd, POLLIN},
                                  {each->socket.descriptor_fd, POLLIN}};
        const bool has_queue = poll(queues, TD_COUNT(queues), 0) > 0;
        const uint64_t accepted =
            each->handshakes.count + each->for_calls.accepted + each->for_descriptors.accepted;
        if (has_queue && each->had_queue && accepted == each->had_accepted)
            stuck = each->socket.address;
        each->had_queue = has_queue;
        each->had_accepted = accepted;
    }
    return stuck;
}

void td_listeners_close(td_listeners *listeners)
{
    for (; listeners->count > 0; listeners->count--) {
        td_listener *last = &listeners->at[listeners->count - 1];
        td_acceptor_stop(&last->for_calls);
        td_acceptor_stop(&last->for_descriptors);
        td_socket_close(&last->socket);
    }
}
