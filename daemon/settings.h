/* The one table of settings. It gives the flags, the config keys, the help text and the names in
 * refusals. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <tensord/status.h>

typedef struct td_text_list {
    size_t count;
    char **at;
} td_text_list;

/* Field, name, kind, whether a reload applies it, default, least, most, and help. A default of NULL
 * is none, or is worked out at start-up. A PATH in a config file starts from that file's folder,
 * and a SECRET is a PATH that systemd may supply as a credential of the setting's name. Plugins can
 * read every TEXT and PATH by its name. */
#define TD_SETTINGS(X)                                                                             \
    X(listen, "listen", LIST, RESTART, NULL, 0, 0,                                                 \
      "unix:PATH or HOST:PORT; may be repeated "                                                   \
      "($XDG_RUNTIME_DIR/tensord.sock, else /run/tensord/tensord.sock)")                           \
    X(tls_cert, "tls-cert", SECRET, RELOAD, NULL, 0, 0,                                            \
      "PEM certificate chain, with which every HOST:PORT speaks TLS")                              \
    X(tls_key, "tls-key", SECRET, RELOAD, NULL, 0, 0, "PEM private key of tls-cert")               \
    X(tls_client_ca, "tls-client-ca", SECRET, RELOAD, NULL, 0, 0,                                  \
      "PEM authorities whose client certificates are admitted")                                    \
    X(tokens, "tokens", SECRET, RELOAD, NULL, 0, 0,                                                \
      "file of bearer tokens that are admitted, each a line NAME = TOKEN [EXPIRY]")                \
    X(allow_plaintext, "allow-plaintext", SWITCH, RESTART, "no", 0, 1,                             \
      "serve without TLS beyond loopback, where a mesh or a proxy guards the port")                \
    X(http, "http", TEXT, RESTART, NULL, 0, 0,                                                     \
      "HOST:PORT for /healthz and /metrics, which ask for no credentials")                         \
    X(models, "models", PATH, RESTART, NULL, 0, 0, "folder of models to serve")                    \
    X(max_model, "max-model", SIZE, RELOAD, "2G", 1, INT64_MAX, "largest model file")              \
    X(plugin_dir, "plugin-dir", PATH, RESTART, NULL, 0, 0,                                         \
      "folder of backend plugins (the installed one)")                                             \
    X(plugin_env, "plugin-env", LIST, RESTART, NULL, 0, 0,                                         \
      "another variable that isolated plugins may see, or a pattern such as VK_*; may be "         \
      "repeated")                                                                                  \
    X(max_hang, "max-hang", COUNT, RELOAD, "10", 1, 86400,                                         \
      "seconds that an isolated plugin may do nothing in a call, before it is killed")             \
    X(max_idle, "max-idle", COUNT, RELOAD, "60", 1, 86400,                                         \
      "seconds that an unused plugin with only software GPUs keeps its process")                   \
    X(cache_dir, "cache-dir", PATH, RESTART, NULL, 0, 0,                                           \
      "folder for compiled GPU programs "                                                          \
      "($CACHE_DIRECTORY, else tensord in $XDG_CACHE_HOME or ~/.cache)")                           \
    X(gpu_programs, "gpu-programs", TEXT, RESTART, "specialized", 0, 0,                            \
      "specialized for each kind of op, or general, which are slower but few")                     \
    X(gpu_memory, "gpu-memory", TEXT, RESTART, "shared", 0, 0,                                     \
      "shared with the host where a GPU can, or device, which always copies")                      \
    X(threads, "threads", COUNT, RESTART, NULL, 1, 1024, "threads for one op (one per processor)") \
    X(cpu_isa, "cpu-isa", TEXT, RESTART, "auto", 0, 0,                                             \
      "instruction set: auto, avx512, avx2, neon or portable")                                     \
    X(memory, "memory", SIZE, RESTART, NULL, 1 << 20, INT64_MAX,                                   \
      "budget for tensors and scratch (half of the RAM or of the cgroup's limit)")                 \
    X(max_message, "max-message", SIZE, RESTART, "128M", 1 << 10, TD_MAX_MESSAGE,                  \
      "largest message but for chunks; libtensord's own need up to 2M")                            \
    X(max_store, "max-store", SIZE, RELOAD, NULL, 1, INT64_MAX,                                    \
      "part of the budget for resident tensors (three quarters)")                                  \
    X(max_tensors, "max-tensors", COUNT, RELOAD, "65536", 1, 1 << 24, "resident tensors")          \
    X(max_shared, "max-shared", SIZE, RELOAD, NULL, 1, INT64_MAX,                                  \
      "shared memory that one user may register (half of the RAM or of the cgroup's limit)")       \
    X(max_regions, "max-regions", COUNT, RELOAD, "4096", 0, 1 << 14,                               \
      "shared buffers and files that one user may register")                                       \
    X(max_steps, "max-steps", COUNT, RELOAD, "256", 1, 1024, "steps in one request")               \
    X(max_work, "max-work", COUNT, RELOAD, "120", 1, 1 << 20,                                      \
      "estimated processor seconds for one request")                                               \
    X(max_queue, "max-queue", COUNT, RELOAD, "4096", 1, 1 << 24,                                   \
      "requests that wait for a backend")                                                          \
    X(max_connections, "max-connections", COUNT, RESTART, "1024", 1, 1 << 18,                      \
      "open connections, and as many again on TLS ports")                                          \
    X(max_calls, "max-calls", COUNT, RESTART, "1024", 1, 1 << 20,                                  \
      "calls at once on one connection")                                                           \
    X(max_in_flight, "max-in-flight", COUNT, RELOAD, "256", 1, 1 << 16,                            \
      "unanswered requests on one stream, before it is held back")                                 \
    X(receive_slots, "receive-slots", COUNT, RESTART, "16", 2, 1 << 16,                            \
      "messages of undeclared size that may be arriving at once")                                  \
    X(max_wait, "max-wait", COUNT, RELOAD, "30", 0, 86400,                                         \
      "seconds that a request may wait for memory")                                                \
    X(max_stall, "max-stall", COUNT, RELOAD, "10", 1, 86400,                                       \
      "seconds that a client may take over one message while others wait for memory")              \
    X(drain_seconds, "drain-seconds", COUNT, RELOAD, "30", 0, 86400,                               \
      "time that calls get to finish after SIGTERM")                                               \
    X(log_level, "log-level", TEXT, RELOAD, "info", 0, 0, "error, warning, info or debug")         \
    X(owner_fd, "owner-fd", COUNT, RESTART, "0", 0, INT32_MAX,                                     \
      "for a private daemon: a socket to write a byte to when ready, and to exit with")

#define TD_SETTING_TYPE_LIST td_text_list
#define TD_SETTING_TYPE_TEXT char *
#define TD_SETTING_TYPE_PATH char *
#define TD_SETTING_TYPE_SECRET char *
#define TD_SETTING_TYPE_SWITCH _Atomic int64_t
#define TD_SETTING_TYPE_COUNT _Atomic int64_t
#define TD_SETTING_TYPE_SIZE _Atomic int64_t

/* Once the daemon has started, only the RELOAD numbers change, and they may at any time. */
typedef struct td_settings {
#define TD_SETTING_FIELD(field, name, kind, ...) TD_SETTING_TYPE_##kind field;
    TD_SETTINGS(TD_SETTING_FIELD)
#undef TD_SETTING_FIELD
} td_settings;

#define TD_SETTING_ONE(...) +1 /* NOLINT(bugprone-macro-parentheses) */
enum { TD_SETTING_COUNT = 0 TD_SETTINGS(TD_SETTING_ONE) };

/* A row of the table. */
typedef struct td_setting {
    const char *name;
    enum {
        TD_AS_LIST,
        TD_AS_TEXT,
        TD_AS_PATH,
        TD_AS_SECRET,
        TD_AS_SWITCH,
        TD_AS_COUNT,
        TD_AS_SIZE
    } kind;
    size_t offset;
    enum { TD_ON_RESTART, TD_ON_RELOAD } applied;
    const char *fallback;
    int64_t least, most;
    const char *help;
} td_setting;

extern const td_setting td_setting_table[TD_SETTING_COUNT];

/* NULL if there is none. */
const td_setting *td_setting_named(const char *name);

/* Sets the fixed defaults. Clear the settings even if this fails. */
td_code td_settings_init(td_settings *settings, td_error *error);

/* Adds to a LIST, and replaces any other value. */
td_code td_settings_set(td_settings *settings, const td_setting *setting, const char *value,
                        td_error *error);

/* Works out the defaults that depend on the machine, for whatever is still unset. On a reload,
 * those that follow from a RESTART setting follow `running`, which is otherwise NULL. */
td_code td_settings_complete(td_settings *settings, const td_settings *running, td_error *error);

void td_settings_clear(td_settings *settings);

/* The value of a TEXT, a PATH or a SECRET, or NULL. */
const char *td_setting_text(const td_setting *setting, const td_settings *settings);

/* Likewise by name, for plugins, so never of a SECRET. */
const char *td_settings_text(const td_settings *settings, const char *name);

/* Whether a reload leaves this setting short of its fresh value. */
bool td_setting_needs_restart(const td_setting *setting, const td_settings *running,
                              const td_settings *fresh);

/* Copies the RELOAD numbers. */
void td_settings_update(td_settings *running, const td_settings *fresh);

void td_setting_print_help(const td_setting *setting, FILE *stream);
